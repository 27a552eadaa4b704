#pragma once

#include <gantry/alloc/adaptors.hpp>
#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/allocator_context.hpp>
#include <gantry/alloc/caching_context.hpp>
#include <gantry/alloc/ipc.hpp>
#include <gantry/alloc/pool.hpp>
#include <gantry/alloc/sources.hpp>
#include <gantry/context.hpp>
