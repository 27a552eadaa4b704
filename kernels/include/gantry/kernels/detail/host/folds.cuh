#pragma once

// Reduce and scan on the CPU.

#include <array>
#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include <gantry/kernels/detail/core/operators.cuh>
#include <gantry/kernels/detail/host/loops.cuh>

namespace gantry::detail::host {

template <class T, class Input, class Op>
T fold(Input& input, std::int64_t first, std::int64_t last, const T& init, Op& op) {
  raw_t<T> total(init);
  // Several sums side by side hide the latency of each.
  if constexpr (commutes_over<Op, T> && number<T>) {
    constexpr int ways = 64 / sizeof(T);
    if (last - first >= 4 * ways) {
      std::array<T, ways> sums;  // NOLINT(*-member-init)
      for (int j = 0; j < ways; ++j) sums[j] = detail::convert<T>(input(first + j));
      for (first += ways; first + ways <= last; first += ways) {
        for (int j = 0; j < ways; ++j)
          sums[j] = detail::combine(op, sums[j], detail::convert<T>(input(first + j)));
      }
      for (const T& sum : sums) total.set(detail::combine(op, total.value, sum));
    }
  }
  for (std::int64_t i = first; i < last; ++i)
    total.set(detail::combine(op, total.value, detail::convert<T>(input(i))));
  return total.value;
}

/// As `fold`, on threads where they pay.
template <class T, class Input, class Op>
T reduce(Input input, std::int64_t begin, std::int64_t end, const T& init, Op op) {
  if (end - begin < parallel_items) return fold(input, begin, end, init, op);
  std::vector<raw_t<T>> totals(ceil_div(end - begin, chunk_items));
  in_chunks(end - begin, [=, &totals](std::int64_t first, std::int64_t last, int /*worker*/) mutable {
    totals[first / chunk_items].set(
        fold(input, begin + first + 1, begin + last, detail::convert<T>(input(begin + first)), op));
  });
  auto total_of = [&](std::int64_t chunk) { return totals[chunk].value; };
  return fold(total_of, 0, std::ssize(totals), init, op);
}

/// Scans items `first` to `last` on from `carry`, calls `put(index, result)` for each, and returns the total.
template <bool exclusive, class T, class Input, class Op, class Put>
T scan_from(Input& input, std::int64_t first, std::int64_t last, const T& carry, Op& op, Put put) {
  raw_t<T> total(carry);
  for (std::int64_t i = first; i < last; ++i) {
    const T next = detail::combine(op, total.value, detail::convert<T>(input(i)));
    put(i, exclusive ? total.value : next);
    total.set(next);
  }
  return total.value;
}

/// As `scan_from`, on threads. Each chunk is scanned alone into a buffer, so that the input is read once,
/// and takes the carry in its turn.
template <bool exclusive, class T, class Input, class Out, class Op>
T scan_in_chunks(Input input, std::int64_t start, std::int64_t end, const T& init, Op op, Out out) {
  std::vector<std::vector<raw_t<T>>> buffers(host_workers());
  std::atomic<std::int64_t> turn = 0;
  raw_t<T> carry(init);
  in_chunks(end - start,
            [=, &buffers, &turn, &carry](std::int64_t first, std::int64_t last, int worker) mutable {
              if (buffers[worker].empty()) buffers[worker] = std::vector<raw_t<T>>(chunk_items);
              raw_t<T>* const alone = buffers[worker].data();
              const std::int64_t base = first + start;
              const std::int64_t size = last - first;
              alone[0].set(detail::convert<T>(input(base)));
              scan_from<false>(input, base + 1, base + size, alone[0].value, op,
                               [&](std::int64_t i, const T& item) { alone[i - base].set(item); });

              while (turn.load(std::memory_order_acquire) != first) std::this_thread::yield();
              const T before = carry.value;
              carry.set(detail::combine(op, before, alone[size - 1].value));
              turn.store(last, std::memory_order_release);

              constexpr int shift = exclusive ? 1 : 0;
              if constexpr (exclusive) detail::write(out, base, before);
              for (std::int64_t i = shift; i < size; ++i)
                detail::write(out, base + i, detail::combine(op, before, alone[i - shift].value));
            });
  return carry.value;
}

template <class T, class Init, class Input, class Out, class Total, class Op>
void scan(Input& input, std::int64_t begin, std::int64_t end, Out& out, Total total, const Init& init,
          Op& op) {
  constexpr bool exclusive = std::is_same_v<Init, T>;
  const auto put = [&](std::int64_t i, const T& item) { detail::write(out, i, item); };
  // Threads take two passes, which a few of them do not win back. Only integers keep their bits either way.
  const bool serial = end - begin < parallel_items || (std::is_integral_v<T> && host_workers() < 4);
  const auto scan_rest = [&](std::int64_t start, const T& carry) {
    write_total(total, serial ? scan_from<exclusive>(input, start, end, carry, op, put)
                              : scan_in_chunks<exclusive>(input, start, end, carry, op, out));
  };
  if constexpr (exclusive) {
    scan_rest(begin, init);
  } else if (begin < end) {
    const auto first = detail::convert<T>(input(begin));
    put(begin, first);
    scan_rest(begin + 1, first);
  }
}

}  // namespace gantry::detail::host
