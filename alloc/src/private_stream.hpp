#pragma once

#include <gantry/alloc/backend.hpp>

namespace gantry::detail {

/// A stream for an allocator's own calls, made on first use. No user's work or capture is ever on it.
class private_stream_t {
 public:
  explicit private_stream_t(backend_t& backend) : backend_(backend) {}
  private_stream_t(const private_stream_t&) = delete;
  private_stream_t& operator=(const private_stream_t&) = delete;
  ~private_stream_t() {
    if (stream_ != nullptr) backend_.destroy_stream(stream_);
  }

  cudaStream_t get() {
    if (stream_ == nullptr) stream_ = backend_.create_stream();
    return stream_;
  }

 private:
  backend_t& backend_;
  cudaStream_t stream_ = nullptr;
};

}  // namespace gantry::detail
