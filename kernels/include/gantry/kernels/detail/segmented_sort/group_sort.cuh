#pragma once

// A group of threads, from one to a whole block, sorts a segment that fits its registers.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/segmented_sort/entries.cuh>
#include <gantry/kernels/detail/segmented_sort/bitonic.cuh>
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
  GANTRY_DEVICE static int class_of(int size) { return max(32 - __clz(size - 1) - log_run, 0); }

  /// Deals the segments of each class from `top` down to groups of threads. This thread is number `mine` of
  /// `threads`, which are whole blocks. `count(c)` is a class's size, and `span(c, i)` one of its segments.
  template <class Index, class Count, class Span>
  GANTRY_DEVICE void sort_classes(int top, int bottom, Index mine, int threads, Count count, Span span) {
#pragma unroll 1
    for (int c = top; c >= bottom; --c) {
      // Threads that meet at a barrier must be of one class.
      const int grain = c > 5 ? static_cast<int>(blockDim.x) : warp_size;
      const Index segments = count(c);
      const Index end = ((segments << c) + grain - 1) & -grain;
#pragma unroll 1
      for (; any_lane(mine < end); mine += threads)
        sort(mine >> c < segments ? span(c, mine >> c) : span_t{}, c);
      mine -= end;
    }
  }

 private:
  static constexpr bool loses_zeros = std::is_integral_v<entry_t> && floating_number<Key>;

  GANTRY_DEVICE static int thread() { return static_cast<int>(threadIdx.x); }
  GANTRY_DEVICE static entry_t* shared() { return reinterpret_cast<entry_t*>(dynamic_shared()); }
  /// Where the block's entry number `slot` is staged.
  GANTRY_DEVICE static entry_t& staged(int slot) { return shared()[slot + (slot >> 5)]; }

  /// A barrier for the group at least, which says whether any thread at it voted.
  GANTRY_DEVICE static bool meet(int threads, bool vote = false) {
    if (threads > warp_size) return __syncthreads_or(static_cast<int>(vote)) != 0;
    __syncwarp();
    return __any_sync(all_lanes, static_cast<int>(vote)) != 0;
  }

  /// The whole warp calls it, and the whole block if a group has several warps.
  GANTRY_DEVICE void sort(span_t span, int log_threads) {
    const int threads = 1 << log_threads;
    entry_t entries[run];
    const bool minus_zero = load(entries, span, threads, min(log_threads, 5));
    // A warp that holds only padding keeps it to the end, and need only come to the barriers.
    const auto has_keys = [&](int member) {
      return (member & (threads - 1) & -warp_size) * run < span.size();
    };
    const bool active = any_lane(threads <= warp_size || has_keys(thread()));
    if (active) sort_run(entries, order);
#pragma unroll 1
    for (int half = 1; half < threads; half *= 2) {
      if (half >= warp_size) {
        exchange_warps<true>(entries, 2 * half - 1, half, active, has_keys);
      } else if (active) {
        exchange_lanes<true>(entries, 2 * half - 1, half);
      }
      int distance = half / 2;
#pragma unroll 1
      for (; distance >= warp_size; distance /= 2)
        exchange_warps<false>(entries, distance, distance, active, has_keys);
      if (!active) continue;
#pragma unroll 1
      for (; distance > 0; distance /= 2) exchange_lanes<false>(entries, distance, distance);
      merge_run(entries, order);
    }

    entry_t* const mine = &staged(thread() * run);
#pragma unroll
    for (int i = 0; i < run; ++i) mine[i] = entries[i];
    if (meet(threads, minus_zero)) restore_zeros(span, threads);
    store(span, threads);
  }

  /// Returns whether this thread has a zero whose sign its entry does not keep.
  GANTRY_DEVICE bool load(entry_t (&entries)[run], span_t span, int threads, int log_stride) const {
    const int member = thread() & (threads - 1);
    const int place = (member & -warp_size) * run + (member & (warp_size - 1));
    iterator_input_t<const Key*> input{in.keys};
    striped_keys_t<order_t, run> keys;
    keys.template load<false>(input, span.first(), place, log_stride, span.size());
    if constexpr (has_values<Value>) {
      if (member * run < span.size()) prefetch_line(in.values + span.first() + member * run);
    }
    bool minus_zero = false;
#pragma unroll
    for (int i = 0; i < run; ++i) {
      entries[i] = keys.entry(i);
      if constexpr (loses_zeros) minus_zero |= order_t::bits_t::is_minus_zero(keys.key(i));
    }
    return minus_zero;
  }

  /// One step of a merge, with the thread whose number differs in `mask`. The one that lacks `bit` keeps the
  /// earlier entries.
  template <bool mirrored>
  GANTRY_DEVICE void exchange_lanes(entry_t (&entries)[run], int mask, int bit) {
    const bool first = (thread() & bit) == 0;
#pragma unroll
    for (int i = 0; i < run / 2; ++i) {
      const entry_t front = shuffle_xor(entries[i], mask);
      const entry_t back = shuffle_xor(entries[run - 1 - i], mask);
      entries[i] = one_of_two(entries[i], mirrored ? back : front, first, order);
      entries[run - 1 - i] = one_of_two(entries[run - 1 - i], mirrored ? front : back, first, order);
    }
  }

  template <bool mirrored, class HasKeys>
  GANTRY_DEVICE void exchange_warps(entry_t (&entries)[run], int mask, int bit, bool active,
                                    HasKeys has_keys) {
    const auto column = [](int member) {
      return &staged((member & -warp_size) * run) + (member & (warp_size - 1));
    };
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

  /// Gives a segment's staged zeros the signs that they have in the input.
  GANTRY_DEVICE void restore_zeros(span_t span, int threads) const {
    if constexpr (loses_zeros) {
      using bits_t = typename order_t::bits_t;
      const int member = thread() & (threads - 1);
      const int lanes = min(threads, warp_size);
      const unsigned group = (all_lanes >> (warp_size - lanes)) << (lane_id() & -lanes);
      const int first = (thread() - member) * run;
      if (member < warp_size) {
        int slot = partition_index<int>(first, first + span.size(), [&](int i) { return staged(i) < bits_t::zero(); });
        __syncwarp();
        for (int i = member; any_lane(i < span.size()); i += lanes) {
          const Key key = i < span.size() ? in.keys[span.first() + i] : bits_t::last();
          const unsigned zeros =
              __ballot_sync(all_lanes, static_cast<int>(order_t::rank(key) == bits_t::zero())) & group;
          if (bits_t::is_minus_zero(key))
            staged(slot + __popc(zeros & ((1U << lane_id()) - 1))) = bits_t::minus_zero();
          slot += __popc(zeros);
        }
      }
      meet(threads);
    }
  }

  /// Where a staged entry goes.
  struct target_t {
    bool exists;
    std::int64_t row;    // Counted from the lane's base.
    std::int64_t first;  // Of its segment.
  };

  /// Neighbouring lanes write neighbouring rows, whichever group sorted them.
  GANTRY_DEVICE void store(span_t span, int threads) const {
    const int member = thread() & (threads - 1);
    if (threads >= warp_size) {
      const int place = (member & -warp_size) * run + lane_id();
      const int left = span.size() - place;
      store(threads, span.first() + place,
            [&](int i) { return target_t{i * warp_size < left, i * warp_size, span.first()}; });
    } else {
      // Each lane tells the length of the run that it staged, its own number in its group, and the run's row.
      const std::uint64_t length = min(max(span.size() - member * run, 0), run);
      const std::uint64_t told = (length << 8 | member) << 48 | (span.first() + member * run);
      const int nth = lane_id() % run;
      store(threads, nth, [&](int i) {
        const std::uint64_t heard = detail::shuffle(told, (i * warp_size + lane_id()) / run);
        const auto row = static_cast<std::int64_t>(heard << 16 >> 16);
        const auto high = static_cast<int>(heard >> 32);
        return target_t{high >= (nth + 1) << 24, row, row - (high >> 16 & 0xff) * run};
      });
    }
  }

  /// `target(i)` is for this lane's `i`-th share of the warp's staged entries.
  template <class Target>
  GANTRY_DEVICE void store(int threads, std::int64_t base, Target target) const {
    const entry_t* const mine = &staged(warp_id() * warp_size * run) + lane_id();
    [[maybe_unused]] pack_t<Value> values[run]{};
    Key* keys_out = settled(out.keys + base);
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const target_t to = target(i);
      const entry_t entry = mine[i * (warp_size + 1)];
      if constexpr (has_values<Value>) {
        const Value* const from = settled(in.values + to.first);
        if (to.exists) values[i] = to_words(Value(from[order_t::place_of(entry)]));
      }
      if (to.exists) detail::write(keys_out, to.row, order_t::key_of(entry));
    }
    meet(threads);  // The output may be the input, and the next segment needs the shared memory.
    if constexpr (has_values<Value>) {
      Value* values_out = settled(out.values + base);
#pragma unroll
      for (int i = 0; i < run; ++i) {
        const target_t to = target(i);
        if (to.exists) detail::write(values_out, to.row, values[i].get());
      }
    }
  }
};

}  // namespace gantry::detail
