#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <utility>

namespace gantry::detail {

/// For a scope and on this thread, the built-in contexts on one stream give another as their `stream()`. That
/// is how a fork's sibling calls a derived context's members in its own order.
class detour_t {
 public:
  /// What the built-in `alloc` and `free` did on a sibling's behalf.
  struct passage_t {
    const void* block = nullptr;  ///< The last that `alloc` gave, or the one that is being freed.
    std::size_t bytes = 0;
    int allocations = 0;
    bool freed = false;
    std::shared_ptr<void>* attachment = nullptr;  ///< Lives as long as the sibling's stream. May be null.
  };

  detour_t(cudaStream_t from, cudaStream_t to, passage_t* passage = nullptr) noexcept
      : from_(from), to_(to), passage_(passage), outer_(std::exchange(innermost, this)) {}
  detour_t(const detour_t&) = delete;
  detour_t& operator=(const detour_t&) = delete;
  ~detour_t() { innermost = outer_; }

  static cudaStream_t route(cudaStream_t stream) noexcept {
    return innermost == nullptr ? stream : innermost->follow(stream);
  }

  /// Null unless a sibling's call has led to `stream`.
  static passage_t* passage_on(cudaStream_t stream) noexcept {
    return innermost != nullptr && innermost->to_ == stream ? innermost->passage_ : nullptr;
  }

  /// A built-in context tells of each block that it gives for `stream`, and of each that it is about to free.
  static void note_alloc(cudaStream_t stream, const void* block, std::size_t bytes) noexcept {
    if (passage_t* const passage = passage_on(stream)) [[unlikely]] {
      passage->block = block;
      passage->bytes = bytes;
      ++passage->allocations;
    }
  }
  static void note_free(cudaStream_t stream, const void* block) {
    if (passage_on(stream) != nullptr) [[unlikely]] {
      innermost->order_free(block);
    }
  }

 private:
  cudaStream_t follow(cudaStream_t stream) const noexcept;
  void order_free(const void* block) const;

  static constinit thread_local const detour_t* innermost;

  cudaStream_t from_;
  cudaStream_t to_;
  passage_t* passage_;
  const detour_t* outer_;
};

}  // namespace gantry::detail
