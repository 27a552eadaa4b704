#pragma once

#include <pthread.h>

#include <gantry/alloc/backend.hpp>
#include <gantry/context/error.hpp>

#include "range.hpp"

namespace gantry::detail {

/// One handle for the legacy stream, whichever way the caller spells it.
inline cudaStream_t canonical(cudaStream_t stream) noexcept {
  return stream == nullptr ? cudaStreamLegacy : stream;
}

/// Tells apart the streams that are alive at one time. A dead stream's key may come back as another's.
using stream_key_t = address_t;

/// `stream` is canonical. The per-thread handle names many streams, so its key is the thread's.
inline stream_key_t key_of(cudaStream_t stream) noexcept {
  return stream == cudaStreamPerThread ? pthread_self() : address_of(stream);
}

/// No address of a process has this bit, so it marks a handle from `pool_t::cache`.
inline constexpr address_t cache_bit = address_t{1} << 63;

inline bool is_cache(cudaStream_t stream) noexcept { return (address_of(stream) & cache_bit) != 0; }

inline bool is_capturing(backend_t& backend, cudaStream_t stream) {
  return !is_cache(stream) && backend.is_capturing(stream);
}

/// False if CUDA failed.
bool attempt(auto call) {
  try {
    call();
    return true;
  } catch (const cuda_error_t&) {
    return false;
  }
}

/// Whether `stream` is known not to be capturing. For `free`, which may not throw.
inline bool is_surely_eager(backend_t& backend, cudaStream_t stream) noexcept {
  try {
    return !is_capturing(backend, stream);
  } catch (const std::exception&) {
    return false;
  }
}

/// Records `event` behind the work on `stream`. False if a capture is in the way. The stream's own thread may
/// begin one at any moment, and an event that lands in it does no harm as long as it is not used.
inline bool record_eagerly(backend_t& backend, cudaEvent_t event, cudaStream_t stream) {
  return backend.record(event, stream) && !backend.is_capturing(stream);
}

}  // namespace gantry::detail
