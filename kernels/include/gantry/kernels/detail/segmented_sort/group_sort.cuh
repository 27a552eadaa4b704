#pragma once

// A group of threads sorts a segment that fits its registers. Either whole warps take one segment, or a warp
// takes several neighbours, with as many lanes to each as it needs.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/segmented_sort/bitonic.cuh>
#include <gantry/kernels/detail/segmented_sort/entries.cuh>
#include <gantry/kernels/detail/segmented_sort/striped_keys.cuh>
#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// Fewer than 2^16 rows of a table, in one word.
struct span_t {
  std::uint64_t word = 0;

  GANTRY_DEVICE static span_t of(std::int64_t first, int size) {
    return {static_cast<std::uint64_t>(first) << 16 | static_cast<unsigned>(size)};
  }
  GANTRY_DEVICE std::int64_t first() const { return static_cast<std::int64_t>(word >> 16); }
  GANTRY_DEVICE int size() const { return static_cast<int>(word & 0xffff); }
};

/// A thread's part in the sort of a segment.
struct member_t {
  int number;   ///< In its group.
  int threads;  ///< Of its group.
  int first;    ///< Of the segment, among the block's staged entries.
  int size;
};

template <class Key, class Value, class Compare>
struct network_order_t {
  using type = entry_order_t<Key, Compare>;
};
template <radix_key Key, bool descending>
struct network_order_t<Key, no_value_t, radix_order_t<Key, descending>> {
  using type = word_order_t<Key, descending>;
};

/// `run` is the entries of each thread. Each column of `out` is that of `in`, or apart from it.
template <int run, class Key, class Value, class Compare>
struct group_sort_t {
  using order_t = typename network_order_t<Key, Value, Compare>::type;
  using entry_t = typename order_t::entry_t;
  /// Of dynamic shared memory. One spare entry in 33 keeps a transpose clear of bank conflicts.
  static constexpr std::size_t thread_bytes = (run + 1) * sizeof(entry_t);
  static constexpr int log_run = std::countr_zero(1U * run);

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  order_t order;

  /// The logarithm of the threads that a segment of this size needs: its class.
  GANTRY_DEVICE static int class_of(int size) { return max(32 - __clz(size - 1) - log_run, log_warp_size); }

  /// Deals the segments of each class from `top` down to groups of whole warps. This thread is number `mine`
  /// of `threads`, which are whole blocks. `count(c)` is a class's size, and `span(c, i)` one of its
  /// segments.
  template <class Index, class Count, class Span>
  GANTRY_DEVICE void sort_classes(int top, Index mine, int threads, Count count, Span span) {
#pragma unroll 1
    for (int c = top; c >= log_warp_size; --c) {
      // Threads that meet at a barrier must be of one class.
      const int grain = c > log_warp_size ? static_cast<int>(blockDim.x) : warp_size;
      const Index segments = count(c);
      const Index end = ((segments << c) + grain - 1) & -grain;
#pragma unroll 1
      for (; any_lane(mine < end); mine += threads)
        sort_one(mine >> c < segments ? span(c, mine >> c) : span_t{}, 1 << c);
      mine -= end;
    }
  }

  /// Each lane tells the size of a segment. They are neighbours, the first of which starts at row `first` and
  /// fits a warp. The warp sorts as many of them as it has lanes for, and returns their number.
  GANTRY_DEVICE int sort_neighbours(std::int64_t first, int size) {
    // Lanes and rows are summed in the halves of one word.
    const int ends = warp_running_sum(ceil_div(size, run) << 16 | size);
    const int taken = __popc(__ballot_sync(all_lanes, static_cast<int>(ends >> 16 <= warp_size)));
    const span_t span = span_t::of(first, detail::shuffle(ends, taken - 1) & 0xffff);
    entry_t entries[run];
    const bool minus_zero = load(entries, span, lane_id());

    int owner = 0;
#pragma unroll
    for (int step = warp_size / 2; step > 0; step /= 2)
      owner += detail::shuffle(ends, owner + step - 1) >> 16 <= lane_id() ? step : 0;
    const int end = detail::shuffle(ends, owner);
    const int rows = detail::shuffle(size, owner);
    const int lanes = ceil_div(rows, run);
    member_t member{lane_id() - (end >> 16) + lanes, lanes, warp_first() + (end & 0xffff) - rows, rows};
    if (owner >= taken || end >> 16 <= lane_id()) member = {0, 1, warp_first(), 0};

#pragma unroll
    for (int i = 0; i < run; ++i) column(thread())[i * (warp_size + 1)] = entries[i];
    __syncwarp();
    for_each_staged(member, [&](int i, bool exists, const entry_t& slot) {
      entries[i] = order_t::padding();
      if (exists) entries[i] = slot;
    });
    sort_run(entries, order);
#pragma unroll 1
    for (int half = 1; any_lane(half < member.threads); half *= 2) {
      exchange_lanes<true>(entries, member, 2 * half - 1, half);
      finish_merge(entries, member, half / 2);
    }
    for_each_staged(member, [&](int i, bool exists, entry_t& slot) {
      if (exists) slot = entries[i];
    });
    if (meet(warp_size, minus_zero)) {
      restore_zeros(first + member.first - warp_first(), member);
      __syncwarp();
    }
    store(span, lane_id(), warp_size);
    return taken;
  }

 private:
  static constexpr bool loses_zeros = std::is_integral_v<entry_t> && floating_number<Key>;

  /// A member of a group of whole warps, as far as its own warp goes.
  struct whole_warp_t {
    int number = lane_id();
    int threads = warp_size;
  };

  GANTRY_DEVICE static int thread() { return static_cast<int>(threadIdx.x); }
  GANTRY_DEVICE static entry_t* shared() { return reinterpret_cast<entry_t*>(dynamic_shared()); }
  /// Where the block's entry number `slot` is staged.
  GANTRY_DEVICE static entry_t& staged(int slot) { return shared()[slot + (slot >> 5)]; }
  GANTRY_DEVICE static int warp_first() { return warp_id() * warp_size * run; }
  /// The start of a thread's column of its warp's staged entries.
  GANTRY_DEVICE static entry_t* column(int thread) {
    return shared() + (thread / warp_size) * (warp_size + 1) * run + thread % warp_size;
  }

  /// Calls `visit(i, exists, staged entry)` for a member's run of neighbours.
  template <class Visit>
  GANTRY_DEVICE static void for_each_staged(const member_t& member, Visit visit) {
    const int first = member.first + member.number * run;
    const int size = member.size - member.number * run;
    const int before_gap = warp_size - (first & (warp_size - 1));
    entry_t* const start = &staged(first);
#pragma unroll
    for (int i = 0; i < run; ++i) visit(i, i < size, (i < before_gap ? start : start + 1)[i]);
  }

  /// A barrier for the group at least, which says whether any thread at it voted.
  GANTRY_DEVICE static bool meet(int threads, bool vote = false) {
    if (threads > warp_size) return __syncthreads_or(static_cast<int>(vote)) != 0;
    __syncwarp();
    return __any_sync(all_lanes, static_cast<int>(vote)) != 0;
  }

  /// The whole warp calls it, and the whole block if a group has several warps.
  GANTRY_DEVICE void sort_one(span_t span, int threads) {
    const int number = thread() & (threads - 1);
    const int place = (number & -warp_size) * run + lane_id();
    entry_t entries[run];
    const bool minus_zero = load(entries, span, place);
    // A warp that holds only padding keeps it to the end, and need only come to the barriers.
    const auto has_keys = [&](int other) { return (other & (threads - 1) & -warp_size) * run < span.size(); };
    const bool active = any_lane(has_keys(thread()));
    const member_t member{lane_id(), warp_size, (thread() - number) * run, span.size()};
    if (active) sort_run(entries, order);
#pragma unroll 1
    for (int half = 1; half < threads; half *= 2) {
      if (half >= warp_size) {
        exchange_warps<true>(entries, 2 * half - 1, half, active, has_keys);
      } else if (active) {
        exchange_lanes<true>(entries, whole_warp_t{}, 2 * half - 1, half);
      }
      int distance = half / 2;
#pragma unroll 1
      for (; distance >= warp_size; distance /= 2)
        exchange_warps<false>(entries, distance, distance, active, has_keys);
      if (active) finish_merge(entries, whole_warp_t{}, distance);
    }

    entry_t* const mine = &staged(thread() * run);
#pragma unroll
    for (int i = 0; i < run; ++i) mine[i] = entries[i];
    if (meet(threads, minus_zero)) {
      if (number < warp_size) restore_zeros(span.first(), member);
      meet(threads);
    }
    store(span, place, threads);
  }

  /// Takes every 32nd row from `place` on. Returns whether there is a zero whose sign its entry does not
  /// keep.
  GANTRY_DEVICE bool load(entry_t (&entries)[run], span_t span, int place) const {
    iterator_input_t<const Key*> input{in.keys};
    striped_keys_t<order_t, run> loaded;
    loaded.template load<false>(input, span.first(), {place, log_warp_size, span.size()});
    if constexpr (has_values<Value>) {
      const int row = place + lane_id() * (run - 1);
      if (row < span.size()) prefetch_line(in.values + span.first() + row);
    }
    bool minus_zero = false;
#pragma unroll
    for (int i = 0; i < run; ++i) {
      entries[i] = loaded.entry(i);
      if constexpr (loses_zeros) minus_zero |= order_t::bits_t::is_minus_zero(loaded.keys[i].get());
    }
    return minus_zero;
  }

  /// The steps of a merge from `distance` lanes down.
  template <class Member>
  GANTRY_DEVICE void finish_merge(entry_t (&entries)[run], const Member& member, int distance) {
#pragma unroll 1
    for (; distance > 0; distance /= 2) exchange_lanes<false>(entries, member, distance, distance);
    merge_run(entries, order);
  }

  /// One step of a merge, with the member whose number differs in `mask`. The one that lacks `bit` keeps the
  /// earlier entries. A member with no such partner exchanges with itself, which changes nothing.
  template <bool mirrored, class Member>
  GANTRY_DEVICE void exchange_lanes(entry_t (&entries)[run], const Member& member, int mask, int bit) {
    const bool alone = std::is_same_v<Member, member_t> && (member.number ^ mask) >= member.threads;
    const int partner = lane_id() + (alone ? 0 : (member.number ^ mask) - member.number);
    const bool first = (member.number & bit) == 0;
#pragma unroll
    for (int i = 0; i < run / 2; ++i) {
      const entry_t front = detail::shuffle(entries[i], partner);
      const entry_t back = detail::shuffle(entries[run - 1 - i], partner);
      entries[i] = one_of_two(entries[i], mirrored ? back : front, first || alone, order);
      entries[run - 1 - i] =
          one_of_two(entries[run - 1 - i], mirrored ? front : back, first && !alone, order);
    }
  }

  template <bool mirrored, class HasKeys>
  GANTRY_DEVICE void exchange_warps(entry_t (&entries)[run], int mask, int bit, bool active,
                                    HasKeys has_keys) {
    const bool exchanges = active && has_keys(thread() ^ mask);
    if (exchanges) {
#pragma unroll
      for (int i = 0; i < run; ++i) column(thread())[i * warp_size] = entries[i];
    }
    __syncthreads();
    if (exchanges) {
      const entry_t* const others = column(thread() ^ mask);
#pragma unroll
      for (int i = 0; i < run; ++i) {
        entries[i] = one_of_two(entries[i], others[(mirrored ? run - 1 - i : i) * warp_size],
                                (thread() & bit) == 0, order);
      }
    }
    __syncthreads();
  }

  /// Gives the staged zeros of the segment at `row` the signs that they have in the input. The whole warp
  /// calls it.
  GANTRY_DEVICE void restore_zeros([[maybe_unused]] std::int64_t row, const member_t& member) const {
    if constexpr (loses_zeros) {
      using bits_t = typename order_t::bits_t;
      const unsigned group = (all_lanes >> (warp_size - member.threads)) << (lane_id() - member.number);
      int slot = partition_index<int>(member.first, member.first + member.size,
                                      [&](int i) { return staged(i) < bits_t::zero(); });
      __syncwarp();
      for (int i = member.number; any_lane(i < member.size); i += member.threads) {
        const Key key = i < member.size ? in.keys[row + i] : bits_t::last();
        const unsigned zeros =
            __ballot_sync(all_lanes, static_cast<int>(order_t::rank(key) == bits_t::zero())) & group;
        if (bits_t::is_minus_zero(key))
          staged(slot + __popc(zeros & ((1U << lane_id()) - 1))) = bits_t::minus_zero();
        slot += __popc(zeros);
      }
    }
  }

  /// Writes the warp's staged entries, of which this lane has every 32nd, to the rows from `place` on.
  GANTRY_DEVICE void store(span_t span, int place, int threads) const {
    const int left = span.size() - place;
    [[maybe_unused]] pack_t<Value> values[run]{};
    Key* const keys_out = settled(out.keys + span.first() + place);
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const entry_t entry = column(thread())[i * (warp_size + 1)];
      if constexpr (has_values<Value>) {
        const Value* const from = settled(in.values + span.first());
        if (i * warp_size < left) values[i] = to_words(Value(from[order_t::place_of(entry)]));
      }
      if (i * warp_size < left) detail::write(keys_out, i * warp_size, order_t::key_of(entry));
    }
    meet(threads);  // The output may be the input, and the next segment needs the shared memory.
    if constexpr (has_values<Value>) {
      Value* const values_out = settled(out.values + span.first() + place);
#pragma unroll
      for (int i = 0; i < run; ++i) {
        if (i * warp_size < left) detail::write(values_out, i * warp_size, values[i].get());
      }
    }
  }
};

}  // namespace gantry::detail
