#pragma once

// How blocks pass items to each other and to the host, through the tile state. Each 64-bit word carries 32
// bits of an item under the launch's epoch. An aligned word is written whole, so a reader needs no fence and
// no separate flag, and what earlier launches left reads as "not yet posted", whatever their item type was.

#include <cstddef>
#include <cstdint>

#include <gantry/context/detail/tile_state.hpp>
#include <gantry/kernels/detail/warp/pack.cuh>
#include <gantry/kernels/detail/warp/ptx.cuh>

namespace gantry::detail {

/// A place in the order of arrival, and the epoch of the launch.
struct ticket_t {
  unsigned number;
  std::uint32_t epoch;
};

/// The counter as a draw found it. It is kept apart from `ticket_t` so that a thread need not wait for it.
using draw_t = unsigned long long;

/// A kernel's view of the tile state: a counter that gives tickets and epochs, and then slots for `T`s.
template <class T>
struct slots_t : tile_words_t {
  static constexpr int last = pack_t<T>::size - 1;
  static constexpr int step = last == 0 ? 1 : 2;  // Words move in pairs where there are several.
  static constexpr int slot_words = (last / step + 1) * step;

  static constexpr int standing_slots = (standing_words - header_words) / slot_words;
  /// Whether one block can clear a launch's slots in a time that does not count.
  static constexpr bool may_overflow = slot_words <= 16;

  std::int16_t stride = slot_words;
  bool overflows = false;
  unsigned known_turns = 0;  ///< 0 where only the kernel can tell how many it has.
  /// Scratch that is not yet cleared, for a launch that may turn out to need more than `standing_slots`.
  unsigned overflow_slots = 0;
  std::uint64_t* overflow = nullptr;

  std::size_t words_for(std::int64_t slots) const { return slots > 0 ? header_words + slots * stride : 0; }

  /// Blocks that poll a cache line slow those that post to it, so this moves slots up to a line apart, while
  /// all of them would fit in the standing state.
  void spread(std::int64_t slots) {
    constexpr int line_words = line_bytes / sizeof(std::uint64_t);
    while (stride * 2 <= line_words && words_for(slots) * 2 <= standing_words) stride *= 2;
  }

  /// A launch draws once for each of its `turns`, in any order. Its draws add up to 2^32, so the counter's
  /// low half ends at 0 again and its high half at the next epoch, with nothing to reset.
  GANTRY_DEVICE draw_t draw(unsigned turn, unsigned turns) const {
    return atomicAdd(word(ticket_word), turn == 0 ? (draw_t{1} << 32) - (turns - 1) : 1);
  }

  GANTRY_DEVICE ticket_t ticket_of(draw_t drawn, unsigned turns) const {
    const auto low = static_cast<int>(drawn);  // Negative once turn 0 has drawn.
    const ticket_t ticket{low < 0 ? low + turns : low, static_cast<std::uint32_t>(drawn >> 32) + 1};
    if (ticket.number == 0) refresh_one_word(ticket.epoch);
    return ticket;
  }

  GANTRY_DEVICE void post(unsigned slot, const T& item, std::uint32_t epoch) const {
    const pack_t<T> pack = to_words(item);
    GANTRY_UNROLL_FOR(T)
    for (int i = 0; i < slot_words; i += step) {
      store_relaxed<step>(address(slot) + i, joined_words(pack.words[i], epoch),
                          joined_words(pack.words[min(i + 1, last)], epoch));
    }
  }

  /// Spins until the slot is posted. Its writer must be a block that has started.
  GANTRY_DEVICE T await(unsigned slot, std::uint32_t epoch) const {
    pack_t<T> pack;
    for (bool whole = false; !whole;) {
      whole = true;
      GANTRY_UNROLL_FOR(T)
      for (int i = 0; i < slot_words; i += step) {
        const ulonglong2 pair = load_relaxed<step>(address(slot) + i);
        pack.words[min(i + 1, last)] = static_cast<std::uint32_t>(pair.y);
        pack.words[i] = static_cast<std::uint32_t>(pair.x);
        whole &= pair.x >> 32 == epoch && pair.y >> 32 == epoch;
      }
    }
    return pack.get();
  }

  /// A hint is one number in a slot of its own, which any block may overwrite and none waits for.
  GANTRY_DEVICE void post_hint(unsigned slot, std::uint32_t hint, std::uint32_t epoch) const {
    store_relaxed<1>(address(slot), joined_words(hint, epoch), 0);
  }

  /// One of the hints that this launch has posted so far, or `UINT32_MAX`.
  GANTRY_DEVICE std::uint32_t hint(unsigned slot, std::uint32_t epoch) const {
    const std::uint64_t word = load_relaxed<1>(address(slot)).x;
    return word >> 32 == epoch ? static_cast<std::uint32_t>(word) : UINT32_MAX;
  }

  /// Moves to the overflow. The first block to start clears it, and the others wait for
  /// that. The whole block calls it.
  GANTRY_DEVICE void move_to_overflow(const ticket_t& ticket) {
    if (ticket.number == 0) {
#pragma unroll 1
      for (std::int64_t i = threadIdx.x; i < std::int64_t{overflow_slots} * slot_words; i += blockDim.x)
        overflow[i] = joined_words(0, ticket.epoch - 1);
      __threadfence();
      __syncthreads();
      if (threadIdx.x == 0) post_hint(0, 0, ticket.epoch);
    } else if (threadIdx.x == 0) {
      while (hint(0, ticket.epoch) != 0) {
      }
      __threadfence();
    }
    __syncthreads();
    overflows = true;
  }

  /// A slot that has to come from DRAM holds up every block that waits for it.
  GANTRY_DEVICE void prefetch(unsigned slot) const { prefetch_line(address(slot)); }

  /// Each block calls it once, from the thread that is the last to use the slots.
  GANTRY_DEVICE void count_end() const {
    if (words != nullptr) atomicAdd(word(ended_word), 1);
  }

  /// Leaves a result in `out[0]`, or in the mailbox where the launch has one.
  template <class Out, class Result>
  GANTRY_DEVICE void deliver(Out& out, const Result& result) const {
    if (mailbox == nullptr) return detail::write(out, 0, result);
    volatile std::uint64_t* const mail = mailbox;
    const pack_t<Result> pack = to_words(result);
    GANTRY_UNROLL_FOR(Result)
    for (int i = 0; i < pack.size; ++i) mail[i] = joined_words(pack.words[i], 1);
  }

 private:
  /// Epochs wrap, and a word that had lain for 2^32 launches would look posted. So each launch brings one
  /// word up to the epoch before its own, in turn. A maximum spares this launch's posts, and is taken as
  /// signed or as unsigned, whichever does not wrap nearby.
  GANTRY_DEVICE void refresh_one_word(std::uint32_t epoch) const {
    const std::uint32_t index = epoch & (capacity - 1);
    if (index < header_words) return;
    const draw_t recent = joined_words(0, epoch - 1);
    if (epoch + (1U << 30) < 1U << 31) {
      atomicMax(reinterpret_cast<long long*>(word(index)), static_cast<long long>(recent));
    } else {
      atomicMax(word(index), recent);
    }
  }

  GANTRY_DEVICE draw_t* word(std::uint32_t index) const { return reinterpret_cast<draw_t*>(words + index); }
  GANTRY_DEVICE std::uint64_t* address(unsigned slot) const {
    return (overflows ? overflow : words + header_words) + std::size_t{slot} * static_cast<unsigned>(stride);
  }
};

}  // namespace gantry::detail
