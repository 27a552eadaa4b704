#pragma once

// How blocks pass items to each other and to the host. Each 64-bit word carries 32 bits of the item under
// the launch's epoch. An aligned word is written whole, so a reader needs no fence and no separate flag.

#include <cstddef>
#include <cstdint>

#include <gantry/context/detail/tagged_words.hpp>
#include <gantry/context/workspace.hpp>
#include <gantry/kernels/detail/arch.cuh>
#include <gantry/kernels/detail/pack.cuh>

namespace gantry::detail {

GANTRY_DEVICE std::uint64_t tagged(std::uint32_t payload, std::uint32_t epoch) {
  return std::uint64_t{epoch} << 32 | payload;
}

template <class T>
GANTRY_DEVICE void post_to_host(volatile std::uint64_t* mailbox, const T& item, std::uint32_t epoch) {
  const pack_t<T> pack = to_words(item);
  GANTRY_UNROLL_FOR(T)
  for (int i = 0; i < pack.size; ++i) mailbox[i] = tagged(pack.words[i], epoch);
}

/// What a launch does, where blocks post their folds and then gather those of others. Fresh scratch would
/// need a launch to clear it, so there the two steps may as well take a launch each, and need no ticket.
enum class steps_t : std::uint8_t { both, post, gather };

/// The view that a kernel has of `tagged_words_t`: ticket counters, and then slots for items.
template <class T>
struct slots_t {
  static constexpr int last = pack_t<T>::size - 1;
  static constexpr int step = last == 0 ? 1 : 2;  // Words move in pairs where there are several.
  static constexpr int slot_words = (last / step + 1) * step;
  static constexpr int line_words = line_bytes / sizeof(std::uint64_t);
  static constexpr int header_words = line_words;  // Counters, of which a launch uses one.

  std::uint64_t* words = nullptr;
  std::uint32_t epoch = 0;
  int stride = slot_words;

  std::size_t words_for(std::int64_t slots) const { return slots > 0 ? header_words + slots * stride : 0; }

  /// Blocks that poll a cache line slow those that post to it, so this moves slots up to a line apart, while
  /// all of them would fit in the workspace. Scratch gets the same layout.
  void spread(std::int64_t slots) {
    while (stride * 2 <= line_words && words_for(slots) * 2 <= workspace_t::device_words) stride *= 2;
  }

  /// Takes up the words for a launch.
  void open(const tagged_words_t& tagged) {
    words = tagged.words();
    epoch = tagged.epoch();
  }

  /// Numbers its `callers` from 0 in the order of their arrival, and so leaves the counter at 0.
  ///
  /// It need not follow `await_predecessor`, unless the predecessor cleared the words. The counter is not the
  /// predecessor's, and whatever used it has ended, as a primitive lets its successor start only after its
  /// own wait.
  GANTRY_DEVICE unsigned take_ticket(unsigned callers) const {
    if (epoch == tagged_words_t::first_epoch) await_predecessor();
    return atomicInc(counter(), callers - 1);
  }

  /// The same where only `is_last(ticket)` tells how many callers there are.
  template <class IsLast>
  GANTRY_DEVICE unsigned take_ticket_until(IsLast is_last) const {
    const unsigned ticket = take_ticket(UINT32_MAX);
    if (is_last(ticket)) *counter() = 0;
    return ticket;
  }

  GANTRY_DEVICE void post(unsigned slot, const T& item) const {
    const pack_t<T> pack = to_words(item);
    GANTRY_UNROLL_FOR(T)
    for (int i = 0; i < slot_words; i += step) {
      store_relaxed<step>(address(slot) + i, tagged(pack.words[i], epoch),
                          tagged(pack.words[min(i + 1, last)], epoch));
    }
  }

  /// Spins until the slot is posted. Its writer must be a block that has started.
  GANTRY_DEVICE T await(unsigned slot) const {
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

  /// A slot that has to come from DRAM holds up every block that waits for it.
  GANTRY_DEVICE void prefetch(unsigned slot) const { prefetch_line(address(slot)); }

 private:
  GANTRY_DEVICE unsigned* counter() const {
    return reinterpret_cast<unsigned*>(words + epoch % header_words);
  }
  GANTRY_DEVICE std::uint64_t* address(unsigned slot) const {
    return words + header_words + std::size_t{slot} * static_cast<unsigned>(stride);
  }
};

}  // namespace gantry::detail
