#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <new>
#include <source_location>
#include <stdexcept>
#include <string_view>

#include <gantry/context/memory_space.hpp>

namespace gantry {

/// A failed CUDA call. `what()` gives the call, the cause and the place.
class cuda_error_t : public std::runtime_error {
 public:
  /// `call` must be a string literal. `detail` replaces the usual advice for `code`.
  cuda_error_t(cudaError_t code, const char* call, std::string_view detail = {},
               std::source_location where = std::source_location::current());

  cudaError_t code() const noexcept { return code_; }
  const char* call() const noexcept { return call_; }
  const std::source_location& where() const noexcept { return where_; }

 private:
  cudaError_t code_;
  const char* call_;
  std::source_location where_;
};

/// Where the memory was when a request failed, in bytes.
struct memory_shortage_t {
  std::size_t requested = 0;
  std::size_t live = 0;         ///< Handed out and not yet freed.
  std::size_t reserved = 0;     ///< Held by the allocator, live or not.
  std::size_t device_free = 0;  ///< What the driver had left.
};

class out_of_memory_t : public std::bad_alloc {
 public:
  /// `detail` is added to the message.
  out_of_memory_t(memory_space_t space, const memory_shortage_t& shortage, std::string_view detail = {});

  const char* what() const noexcept override { return message_.what(); }
  memory_space_t space() const noexcept { return space_; }
  std::size_t requested() const noexcept { return shortage_.requested; }
  std::size_t live() const noexcept { return shortage_.live; }
  std::size_t reserved() const noexcept { return shortage_.reserved; }
  std::size_t device_free() const noexcept { return shortage_.device_free; }

 private:
  memory_space_t space_;
  memory_shortage_t shortage_;
  std::runtime_error message_;  // A string whose copy cannot throw.
};

namespace detail {

/// For a runtime call whose failure is handled on the spot: clears the recorded error, if it failed.
inline bool succeeded(cudaError_t code) noexcept {
  if (code != cudaSuccess) cudaGetLastError();
  return code == cudaSuccess;
}

}  // namespace detail

/// Throws `cuda_error_t` unless `code` is success, and leaves no error pending for `cudaGetLastError`.
inline void check(cudaError_t code, const char* call,
                  std::source_location where = std::source_location::current()) {
  if (!detail::succeeded(code)) throw cuda_error_t(code, call, {}, where);
}

}  // namespace gantry
