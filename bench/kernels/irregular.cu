// Compact and the segmented primitives, beside CUB.

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <cub/device/device_memcpy.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "kernels/contest.hpp"
#include "kernels/data.cuh"

namespace gantry::bench {
namespace {

using plus_t = cuda::std::plus<>;

constexpr int power_law = 0;
constexpr int one_huge = -1;

/// Segments of one `length`; or of Pareto-distributed lengths; or one of half the items among short ones.
struct segmented_t {
  segmented_t(int items, int length) : count(items), fixed_length(std::max(length, 0)) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> uniform(1e-7, 1);
    std::vector<int> bounds{0};
    while (bounds.back() < count) {
      double size = length;
      if (length == power_law) size = 4 * std::pow(uniform(random), -1 / 1.1) - 4;
      if (length == one_huge) size = bounds.back() == count / 4 ? count / 2 : 256;
      bounds.push_back(static_cast<int>(std::min<double>(bounds.back() + size, count)));
    }
    offsets = to_mem(bounds, shared_context());
    segments = static_cast<int>(bounds.size()) - 1;
  }

  int count;
  int fixed_length;  ///< Or 0.
  int segments;
  mem_t<int> offsets;
};

/// The segment of an item by binary search, which is how CUB and Thrust users find it.
struct find_segment_t {
  const int* offsets;
  int segments;

  __device__ int operator()(int item) const {
    int low = 0;
    for (int high = segments; high - low > 1;)
      (offsets[(low + high) / 2] <= item ? low : high) = (low + high) / 2;
    return low;
  }
};

__global__ void search_segments(find_segment_t find, int count, int* out) {
  const int item = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (item < count) out[item] = find(item);
}

__global__ void search_and_move(find_segment_t find, const int* in, int count, const int* to, int* out) {
  const int item = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (item >= count) return;
  const int segment = find(item);
  out[to[segment] + item - find.offsets[segment]] = in[item];
}

void find_segments(const segmented_t& shape, int* out) {
  search_segments<<<(shape.count + 255) / 256, 256, 0, shared_context().stream()>>>(
      {shape.offsets.data(), shape.segments}, shape.count, out);
}

/// An output for each side, and the contest that compares them.
template <class T>
struct outputs_t {
  explicit outputs_t(int count) : ours(count, shared_context()), theirs(count, shared_context()) {}

  contest_t contest(std::int64_t floor_words, const char* peer = "cub") const {
    return {static_cast<std::size_t>(floor_words * 4), ours.data(), ours.size() * sizeof(T),
            [this] { return agree(ours.data(), theirs.data(), std::ssize(ours), shared_context()); }, peer};
  }

  mem_t<T> ours;
  mem_t<T> theirs;
};

/// With `rows`, Gantry is told the fixed length too.
template <bool rows>
void reduce_case(case_t& c, const segmented_t& shape) {
  const auto in = random_mem<float>(shape.count, shared_context());
  const outputs_t<float> out(shape.segments);
  const int* const offsets = shape.offsets.data();
  const auto ours = [&](context_t& on) {
    if constexpr (rows) {
      segmented_reduce(in, fixed_length(shape.fixed_length), out.ours, 0.0F, plus_t{}, on);
    } else {
      segmented_reduce(in.data(), shape.count, offsets, shape.segments, out.ours.data(), 0.0F, plus_t{}, on);
    }
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, in.data(), out.theirs.data(), shape.segments,
                                           offsets, offsets + 1, shared_context().stream());
  };
  contest_t contest = out.contest(shape.count + std::int64_t{rows ? 1 : 2} * shape.segments);
#if CCCL_VERSION >= 3001000
  const auto fixed = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, in.data(), out.theirs.data(), shape.segments,
                                           shape.fixed_length, shared_context().stream());
  };
  if (rows) contest.others.emplace_back("cub-fixed", with_scratch(fixed));
#endif
  contest.run(c, {}, ours, with_scratch(cub));
}

/// CUB scans by key, and gets its keys for free.
void scan_case(case_t& c, const segmented_t& shape) {
  const auto in = random_mem<float>(shape.count, shared_context());
  const mem_t<int> keys(shape.count, shared_context());
  find_segments(shape, keys.data());
  const outputs_t<float> out(shape.count);
  const auto ours = [&](context_t& on) {
    segmented_inclusive_scan(in.data(), shape.count, shape.offsets.data(), shape.segments, out.ours.data(),
                             plus_t{}, on);
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, keys.data(), in.data(), out.theirs.data(),
                                              shape.count, cuda::std::equal_to<>{},
                                              shared_context().stream());
  };
  out.contest(std::int64_t{2} * shape.count + shape.segments, "cub-by-key")
      .run(c, {}, ours, with_scratch(cub));
}

void load_balance_case(case_t& c, const segmented_t& shape) {
  const outputs_t<int> out(shape.count);
  const auto ours = [&](context_t& on) {
    load_balance_search(shape.count, shape.offsets.data(), shape.segments, out.ours.data(), on);
  };
  out.contest(std::int64_t{shape.count} + shape.segments, "binary-search").run(c, {}, ours, [&] {
    find_segments(shape, out.theirs.data());
  });
}

/// Reverses the order of the segments, beside a binary search for each item and CUB's batch of copies. CUB
/// gets its pointers and sizes for free.
void move_case(case_t& c, const segmented_t& shape) {
  context_t& context = shared_context();
  const auto in = random_mem<int>(shape.count, context);
  const outputs_t<int> out(shape.count);
  const mem_t<int> destinations(shape.segments, context);
  const mem_t<const int*> cub_from(shape.segments, context);
  const mem_t<int*> cub_to(shape.segments, context);
  const mem_t<unsigned> cub_bytes(shape.segments, context);
  const int* const offsets = shape.offsets.data();
  const int count = shape.count;
  transform(
      [=, items = in.data(), theirs = out.theirs.data(), places = destinations.data(), from = cub_from.data(),
       to = cub_to.data(), bytes = cub_bytes.data()] __device__(std::int64_t s) {
        places[s] = count - offsets[s + 1];
        from[s] = items + offsets[s];
        to[s] = theirs + places[s];
        bytes[s] = sizeof(int) * (offsets[s + 1] - offsets[s]);
      },
      shape.segments, context);
  const auto ours = [&](context_t& on) {
    interval_move(in, offsets, count, offsets, shape.segments, out.ours, destinations.data(), on);
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceMemcpy::Batched(scratch, bytes, cub_from.data(), cub_to.data(), cub_bytes.data(),
                                      shape.segments, context.stream());
  };
  contest_t contest = out.contest(std::int64_t{2} * count + 2 * shape.segments, "binary-search");
  contest.others.emplace_back("cub", with_scratch(cub));
  contest.run(c, {}, ours, [&] {
    search_and_move<<<(count + 255) / 256, 256, 0, context.stream()>>>(
        {offsets, shape.segments}, in.data(), count, destinations.data(), out.theirs.data());
  });
}

struct is_even_t {
  __device__ bool operator()(int item) const { return item % 2 == 0; }
};

void compact_case(case_t& c, int count, const setting_t& setting = {}) {
  context_t& context = shared_context();
  const auto in = random_mem<int>(count, context);
  const outputs_t<int> out(count);
  const outputs_t<int> kept(1);
  const auto ours = [&](context_t& on) {
    compact(in.data(), count, out.ours.data(), is_even_t{}, kept.ours.data(), on);
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, in.data(), out.theirs.data(), kept.theirs.data(), count,
                                 is_even_t{}, context.stream());
  };
  contest_t contest = out.contest(std::int64_t{count} * 3 / 2);
  contest.check = [&] {
    const int size = from_mem(kept.theirs)[0];
    return from_mem(kept.ours)[0] == size && agree(out.ours.data(), out.theirs.data(), size, context);
  };
  contest.run(c, setting, ours, with_scratch(cub));
}

const registrar_t cases([] {
  for (const int power : {12, 16, 20, 24, 28}) {
    add_case(name_of("compact/i32/2^", power), [=](case_t& c) { compact_case(c, 1 << power); });
  }
  for (const int count : {2'251, 82'501, 775'001}) {
    add_case(name_of("compact/i32-graph/", count),
             [=](case_t& c) { compact_case(c, count, {.in_graph = true}); });
  }
  for (const int count : {1'000'003, 67'000'001}) {
    for (const int length : {4, 7, 32, 100, 1'024, 5'000, 12'000, 50'000}) {
      add_case(name_of("segments/rows/", count, "/", length),
               [=](case_t& c) { reduce_case<true>(c, segmented_t(count / length * length, length)); });
    }
  }
  using body_t = void (*)(case_t&, const segmented_t&);
  using named_t = std::pair<const char*, body_t>;
  for (const auto& [primitive, body] : {named_t{"reduce", reduce_case<false>},
                                        {"scan", scan_case},
                                        {"lbs", load_balance_case},
                                        {"move", move_case}}) {
    for (const int power : {14, 20, 26}) {
      for (const auto& [shape, length] : {std::pair{"4", 4},
                                          {"32", 32},
                                          {"1024", 1024},
                                          {"power-law", power_law},
                                          {"one-huge", one_huge}}) {
        add_case(
            name_of("segments/", primitive, "/2^", power, "/", shape),
            [body = body, power, length = length](case_t& c) { body(c, segmented_t(1 << power, length)); });
      }
    }
  }
});

}  // namespace
}  // namespace gantry::bench
