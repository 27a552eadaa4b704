#pragma once

// How blocks pass items to each other and to the host. Each 64-bit word carries 32 bits of the item under
// the launch's epoch. An aligned word is written whole, so a reader needs no fence and no separate flag.

#include <cstddef>
#include <cstdint>

#include <gantry/context/tagged_words.hpp>
#include <gantry/kernels/detail/arch.cuh>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/pack.cuh>

namespace gantry::detail {

GANTRY_DEVICE std::uint64_t tagged(std::uint32_t payload, std::uint32_t epoch) {
  return std::uint64_t{epoch} << 32 | payload;
}

template <class T>
GANTRY_DEVICE void post_to_host(volatile std::uint64_t* mailbox, const T& item, std::uint32_t epoch) {
  const pack_t<T> pack = to_words(item);
#pragma unroll pack_t < T> ::unroll
  for (int i = 0; i < pack.size; ++i) mailbox[i] = tagged(pack.words[i], epoch);
}

/// A memset would cost more, most of all in a graph, and would keep the next kernel from starting early.
template <class Word>
__global__ void clear_kernel(Word* words, std::int64_t count) {
  await_predecessor();
  const std::int64_t threads = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads)
    words[i] = 0;
}

/// The view that a kernel has of `tagged_words_t`: a ticket counter, and then slots for items.
template <class T>
struct slots_t {
  static constexpr int last = pack_t<T>::size - 1;
  static constexpr int step = last == 0 ? 1 : 2;  // Words move in pairs where there are several.
  static constexpr int slot_words = (last / step + 1) * step;
  static constexpr int header_words = 16;  // A cache line of counters, of which a launch uses one.

  std::uint64_t* words = nullptr;
  std::uint32_t epoch = 0;

  static constexpr std::size_t words_for(std::int64_t slots) { return header_words + slots * slot_words; }

  /// Takes up the words for a launch on `stream`, clearing them first where they are fresh scratch.
  void open(const tagged_words_t& tagged, cudaStream_t stream, context_t& context) {
    words = tagged.words();
    epoch = tagged.epoch();
    if (tagged.dirty_words() == 0) return;
    const auto count = static_cast<std::int64_t>(tagged.dirty_words());
    const kernel_t kernel(clear_kernel<std::uint64_t>, context);
    launch_primitive(kernel, tuning::transform(kernel, count, 4, 1), stream, words, count);
  }

  /// Numbers the callers from 0 in the order of their arrival. The one that `is_last` resets the counter.
  template <class IsLast>
  GANTRY_DEVICE std::int64_t take_ticket(IsLast is_last) const {
    auto* const counter = reinterpret_cast<unsigned long long*>(words) + epoch % header_words;
    const auto ticket = static_cast<std::int64_t>(atomicAdd(counter, 1));
    if (is_last(ticket)) *counter = 0;
    return ticket;
  }

  GANTRY_DEVICE void post(std::int64_t slot, const T& item) const {
    const pack_t<T> pack = to_words(item);
#pragma unroll pack_t < T> ::unroll
    for (int i = 0; i < slot_words; i += step) {
      store_relaxed<step>(address(slot) + i, tagged(pack.words[i], epoch),
                          tagged(pack.words[min(i + 1, last)], epoch));
    }
  }

  /// Spins until the slot is posted. Its writer must be a block that has started.
  GANTRY_DEVICE T await(std::int64_t slot) const {
    pack_t<T> pack;
    for (bool whole = false; !whole;) {
      whole = true;
#pragma unroll pack_t < T> ::unroll
      for (int i = 0; i < slot_words; i += step) {
        const ulonglong2 pair = load_relaxed<step>(address(slot) + i);
        pack.words[min(i + 1, last)] = static_cast<std::uint32_t>(pair.y);
        pack.words[i] = static_cast<std::uint32_t>(pair.x);
        whole &= pair.x >> 32 == epoch && pair.y >> 32 == epoch;
      }
    }
    return pack.get();
  }

  /// A slot that has to come from DRAM holds up every block that waits for it.
  GANTRY_DEVICE void prefetch(std::int64_t slot) const { prefetch_line(address(slot)); }

 private:
  GANTRY_DEVICE std::uint64_t* address(std::int64_t slot) const {
    return words + header_words + slot * slot_words;
  }
};

}  // namespace gantry::detail
