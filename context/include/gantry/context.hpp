#pragma once

#include <gantry/context/detail/language.hpp>

#ifdef GANTRY_HAS_CXX20
#include <gantry/context/abstract_context.hpp>
#include <gantry/context/buffer.hpp>
#include <gantry/context/call.hpp>
#include <gantry/context/capture.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/device_info.hpp>
#include <gantry/context/error.hpp>
#include <gantry/context/fork.hpp>
#include <gantry/context/forwarding_context.hpp>
#include <gantry/context/graph.hpp>
#include <gantry/context/host_context.hpp>
#include <gantry/context/launch.hpp>
#include <gantry/context/limits.hpp>
#include <gantry/context/loop.hpp>
#include <gantry/context/mem.hpp>
#include <gantry/context/memory_space.hpp>
#include <gantry/context/misuse.hpp>
#include <gantry/context/partition.hpp>
#include <gantry/context/plan.hpp>
#include <gantry/context/profile.hpp>
#include <gantry/context/profiling_context.hpp>
#include <gantry/context/standard_context.hpp>
#include <gantry/context/timing.hpp>
#include <gantry/context/view.hpp>
#include <gantry/context/wait.hpp>
#include <gantry/context/workspace.hpp>
#endif
