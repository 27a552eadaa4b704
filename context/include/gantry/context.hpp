#pragma once

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/capture.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>
#include <gantry/context/host_context.hpp>
#include <gantry/context/kernel.hpp>
#include <gantry/context/mem.hpp>
#include <gantry/context/memory_space.hpp>
#include <gantry/context/misuse.hpp>
#include <gantry/context/standard_context.hpp>
#include <gantry/context/workspace.hpp>
