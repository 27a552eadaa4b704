#pragma once

// The primitives on the CPU. Chunks depend on the count alone, so the bits do not depend on the threads.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include <gantry/context/detail/host_threads.hpp>
#include <gantry/kernels/detail/operators.cuh>
#include <gantry/kernels/detail/values.cuh>

namespace gantry::detail::host {

inline constexpr std::int64_t chunk_items = 1 << 14;
/// Below this, starting threads costs more than it gains.
inline constexpr std::int64_t parallel_items = 1 << 17;

/// Calls `work(first, last, worker)` for each chunk, on threads. It stays out of line so that a small input's
/// loop need not.
template <class Work>
[[gnu::noinline]] void in_chunks(std::int64_t count, Work work) {
  for_each_chunk(ceil_div(count, chunk_items), [&](std::int64_t chunk, int worker) {
    Work own = work;  // The compiler can then tell that no store changes it.
    own(chunk * chunk_items, std::min(count, (chunk + 1) * chunk_items), worker);
  });
}

template <class F>
[[gnu::always_inline]] inline void for_each(F f, std::int64_t count) {
  auto work = [f](std::int64_t first, std::int64_t last, int /*worker*/) mutable {
// A loop this short runs at half speed if it straddles a cache line. nvcc passes the pragma on, with a
// warning.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1675
#pragma GCC unroll 4
    for (std::int64_t i = first; i < last; ++i) f(i);
#pragma nv_diagnostic pop
  };
  if (count < parallel_items) {
    work(0, count, 0);
  } else {
    in_chunks(count, work);
  }
}

template <class T, class Source, class Op>
T fold(Source& source, std::int64_t first, std::int64_t last, const T& init, Op& op) {
  raw_t<T> total(init);
  // Several sums side by side hide the latency of each.
  if constexpr (commutes_over<Op, T> && number<T>) {
    constexpr int ways = 64 / sizeof(T);
    if (last - first >= 4 * ways) {
      std::array<T, ways> sums;  // NOLINT(*-member-init)
      for (int j = 0; j < ways; ++j) sums[j] = static_cast<T>(source(first + j));
      for (first += ways; first + ways <= last; first += ways) {
        for (int j = 0; j < ways; ++j)
          sums[j] = detail::combine(op, sums[j], static_cast<T>(source(first + j)));
      }
      for (const T& sum : sums) total.set(detail::combine(op, total.value, sum));
    }
  }
  for (std::int64_t i = first; i < last; ++i)
    total.set(detail::combine(op, total.value, static_cast<T>(source(i))));
  return total.value;
}

template <class T, class Source, class Op>
T reduce(Source source, std::int64_t count, const T& init, Op op) {
  if (count < parallel_items) return fold(source, 0, count, init, op);
  std::vector<raw_t<T>> totals(ceil_div(count, chunk_items));
  in_chunks(count, [source, op, &totals](std::int64_t first, std::int64_t last, int /*worker*/) mutable {
    totals[first / chunk_items].set(fold(source, first + 1, last, static_cast<T>(source(first)), op));
  });
  auto total_of = [&](std::int64_t chunk) { return totals[chunk].value; };
  return fold(total_of, 0, std::ssize(totals), init, op);
}

/// Scans items `first` to `last` on from `carry`, calls `put(index, result)` for each, and returns the total.
template <bool exclusive, class T, class Source, class Op, class Put>
T scan_from(Source& source, std::int64_t first, std::int64_t last, const T& carry, Op& op, Put put) {
  raw_t<T> total(carry);
  for (std::int64_t i = first; i < last; ++i) {
    const T next = detail::combine(op, total.value, static_cast<T>(source(i)));
    put(i, exclusive ? total.value : next);
    total.set(next);
  }
  return total.value;
}

/// As `scan_from`, on threads. Each chunk is scanned alone into a buffer, so that the source is read once,
/// and takes the carry in its turn.
template <bool exclusive, class T, class Source, class Out, class Op>
T scan_in_chunks(Source source, std::int64_t start, std::int64_t end, const T& init, Op op, Out out) {
  std::vector<std::vector<raw_t<T>>> buffers(host_workers());
  std::atomic<std::int64_t> turn = 0;
  raw_t<T> carry(init);
  in_chunks(end - start,
            [=, &buffers, &turn, &carry](std::int64_t first, std::int64_t last, int worker) mutable {
              if (buffers[worker].empty()) buffers[worker] = std::vector<raw_t<T>>(chunk_items);
              raw_t<T>* const alone = buffers[worker].data();
              const std::int64_t base = first + start;
              const std::int64_t size = last - first;
              alone[0].set(static_cast<T>(source(base)));
              scan_from<false>(source, base + 1, base + size, alone[0].value, op,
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

template <class T, class Init, class Source, class Out, class Total, class Op>
void scan(Source& source, std::int64_t begin, std::int64_t end, Out& out, Total total, const Init& init,
          Op& op) {
  constexpr bool exclusive = std::is_same_v<Init, T>;
  const auto put = [&](std::int64_t i, const T& item) { detail::write(out, i, item); };
  // Threads take two passes, which a few of them do not win back. Only integers keep their bits either way.
  const bool serial = end - begin < parallel_items || (std::is_integral_v<T> && host_workers() < 4);
  const auto scan_rest = [&](std::int64_t start, const T& carry) {
    write_total(total, serial ? scan_from<exclusive>(source, start, end, carry, op, put)
                              : scan_in_chunks<exclusive>(source, start, end, carry, op, out));
  };
  if constexpr (exclusive) {
    scan_rest(begin, init);
  } else if (begin < end) {
    const auto first = static_cast<T>(source(begin));
    put(begin, first);
    scan_rest(begin + 1, first);
  }
}

}  // namespace gantry::detail::host
