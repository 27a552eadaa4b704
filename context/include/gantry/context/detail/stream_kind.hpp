#pragma once

#include <gantry/context/detail/handles.hpp>

struct CUgreenCtx_st;

namespace gantry::detail {

/// What a stream passes on to its forks. All of this needs the stream's device to be current.
struct stream_kind_t {
  int priority = 0;  ///< CUDA's number: lower is more urgent.
  CUgreenCtx_st* green = nullptr;

  static stream_kind_t of(cudaStream_t stream);

  /// The SMs of its partition, or 0 if it has the whole card.
  int partition_sms() const;
  /// On a partition, a stream is non-blocking whatever `flags` say.
  unique_stream_t make_stream(unsigned flags) const;

  friend bool operator==(const stream_kind_t&, const stream_kind_t&) = default;
};

}  // namespace gantry::detail
