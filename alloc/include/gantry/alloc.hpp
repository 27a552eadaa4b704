#pragma once

#include <gantry/context.hpp>

#ifdef GANTRY_HAS_CXX20
#include <gantry/alloc/adaptors.hpp>
#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/allocator_context.hpp>
#include <gantry/alloc/caching_context.hpp>
#include <gantry/alloc/ipc.hpp>
#include <gantry/alloc/pool.hpp>
#include <gantry/alloc/sources.hpp>
#endif
