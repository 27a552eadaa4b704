#pragma once

// The inline PTX, but for the sorting networks' predicated moves. Where some cards lack an instruction, its
// function says what they do instead. <cuda/ptx> has a few of these, but would add a tenth to the time that a
// file with a scan takes to compile.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/warp/pack.cuh>

namespace gantry::detail {

/// Under programmatic dependent launch, waits until the kernel before this one in the stream has ended and
/// its writes can be seen. Otherwise it does nothing.
GANTRY_DEVICE void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

GANTRY_DEVICE std::uint32_t shared_address(const void* shared) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
}

/// `high << 32 | low`. From C++, indeterminate bits of `low`, such as an item's padding, may reach the high
/// half.
GANTRY_DEVICE std::uint64_t joined_words(std::uint32_t low, std::uint32_t high) {
  std::uint64_t word = 0;
  asm("mov.b64 %0, {%1, %2};" : "=l"(word) : "r"(low), "r"(high));
  return word;
}

/// Stores one word, or an aligned pair, for other blocks. Each word is written whole.
template <int words>
GANTRY_DEVICE void store_relaxed(void* address, std::uint64_t x, [[maybe_unused]] std::uint64_t y) {
  if constexpr (words == 1) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(x));
  } else {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(x), "l"(y));
  }
}

/// Loads what `store_relaxed` stored. One word comes back twice.
template <int words>
GANTRY_DEVICE ulonglong2 load_relaxed(const std::uint64_t* address) {
  ulonglong2 pair{};
  if constexpr (words == 1) {
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(pair.x) : "l"(address));
    pair.y = pair.x;
  } else {
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];" : "=l"(pair.x), "=l"(pair.y) : "l"(address));
  }
  return pair;
}

/// The lanes whose `word` agrees with this lane's in the bit `mask`. From C++, nvcc makes four instructions
/// of it. Given all `ones` that ptxas cannot see, the complement is a product, which leaves the busy integer
/// pipe alone.
GANTRY_DEVICE unsigned lanes_with_same_bit(unsigned word, unsigned mask, unsigned ones) {
  unsigned lanes = 0;
  asm volatile(
      "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
      "vote.sync.ballot.b32 %0, set, -1; @!set mad.lo.u32 %0, %0, %3, %3; }"
      : "=&r"(lanes)
      : "r"(word), "r"(mask), "r"(ones));
  return lanes;
}

/// Adds the word of the lane `distance` before, where there is one.
GANTRY_DEVICE void add_from_earlier_lane(unsigned& word, int distance) {
  asm volatile(
      "{ .reg .pred found; .reg .u32 other; shfl.sync.up.b32 other|found, %0, %1, 0, -1;"
      "@found add.u32 %0, %0, other; }"
      : "+r"(word)
      : "r"(distance));
}

/// The same iterator. The compiler would otherwise take a pointer apart, and add each index to its parts in
/// 64 bits: four instructions where one will do.
template <class It>
GANTRY_DEVICE It as_base(It items) {
  if constexpr (std::is_pointer_v<It>) asm("" : "+l"(items));
  return items;
}

GANTRY_DEVICE void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Asks L2 for the whole vectors among `bytes` of global memory.
GANTRY_DEVICE void prefetch([[maybe_unused]] const void* address, [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  const int skipped = (vector_bytes - misalignment(address, vector_bytes)) % vector_bytes;
  if (bytes - skipped < vector_bytes) return;
  asm volatile(
      "cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(address) + skipped),
      "r"((bytes - skipped) & -vector_bytes));
#endif
}

#if __CUDA_ARCH__ >= 800
inline constexpr bool has_async_copy = true;
#else
inline constexpr bool has_async_copy = false;
#endif

/// Starts a copy of an aligned vector from global to shared memory. It needs `has_async_copy`.
GANTRY_DEVICE void copy_async([[maybe_unused]] void* shared, [[maybe_unused]] const void* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
               "l"(__cvta_generic_to_global(global))
               : "memory");
#endif
}

/// The same for an aligned word of 4, 8 or 16 bytes, through L1.
template <int bytes>
GANTRY_DEVICE void copy_word_async([[maybe_unused]] void* shared, [[maybe_unused]] const void* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(shared)),
               "l"(__cvta_generic_to_global(global)), "n"(bytes));
#endif
}

/// Waits for this thread's copies.
GANTRY_DEVICE void await_async_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

#if __CUDA_ARCH__ >= 900
inline constexpr bool has_bulk_copy = true;
#else
inline constexpr bool has_bulk_copy = false;
#endif

/// Orders this thread's accesses to shared memory before those of the tensor memory accelerator (TMA).
GANTRY_DEVICE void fence_for_bulk() {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

/// A warp's loads by the TMA, which need `has_bulk_copy`. The whole warp makes each call.
class bulk_loader_t {
 public:
  bulk_loader_t() = default;

  /// It keeps 8 bytes of shared memory at `barrier` for the rest of the kernel.
  GANTRY_DEVICE explicit bulk_loader_t(void* barrier) : barrier_(shared_address(barrier)), present_(true) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x % 32 == 0)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 32;" ::"r"(barrier_) : "memory");
#endif
    reuse_room();
  }

  GANTRY_DEVICE explicit operator bool() const { return present_; }

  /// Call it before loading over anything that the warp has used.
  GANTRY_DEVICE void reuse_room() const {
    if (!present_) return;
    fence_for_bulk();
    __syncwarp();
  }

  /// Starts a copy of whole, aligned vectors.
  GANTRY_DEVICE void start([[maybe_unused]] void* shared, [[maybe_unused]] const void* global,
                           [[maybe_unused]] int bytes) const {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x % 32 != 0 || bytes == 0) return;
    asm volatile(
        "mbarrier.expect_tx.shared::cta.b64 [%3], %2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
            shared_address(shared)),
        "l"(__cvta_generic_to_global(global)), "r"(bytes), "r"(barrier_)
        : "memory");
#endif
  }

  /// Waits for all the copies so far.
  GANTRY_DEVICE void await() const {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "{ .reg .pred done; .reg .b64 phase; mbarrier.arrive.shared::cta.b64 phase, [%0];"
        "again: mbarrier.try_wait.shared::cta.b64 done, [%0], phase; @!done bra again; }" ::"r"(barrier_)
        : "memory");
#endif
  }

 private:
  std::uint32_t barrier_ = 0;
  bool present_ = false;
};

/// Has the TMA move whole, aligned vectors that this warp wrote from shared to global memory. It returns once
/// they have been read, and needs `has_bulk_copy`.
GANTRY_DEVICE void store_bulk([[maybe_unused]] void* global, [[maybe_unused]] const void* shared,
                              [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  fence_for_bulk();
  __syncwarp();
  if (threadIdx.x % 32 == 0) {
    asm volatile(
        "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
        "cp.async.bulk.commit_group;"
        "cp.async.bulk.wait_group.read 0;" ::"l"(__cvta_generic_to_global(global)),
        "r"(shared_address(shared)), "r"(bytes)
        : "memory");
  }
  __syncwarp();
#endif
}

}  // namespace gantry::detail
