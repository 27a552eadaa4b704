// Inputs unlike those of the other cases, on which Gantry has lost to CUB: mixed widths, skewed keys
// and ragged segments, at sizes about that of L2.

#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_transform.cuh>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/contest.hpp"
#include "kernels/data.cuh"

namespace gantry::bench {
namespace {

using plus_t = cuda::std::plus<>;
using std::int64_t, std::uint8_t;

/// Each side writes `count` results to the pointer that it is given.
template <class T>
void compare(case_t& c, std::size_t floor_bytes, int count, auto gantry, auto peer,
             const char* peer_name = "cub") {
  context_t& context = shared_context();
  const mem_t<T> ours(count, context);
  const mem_t<T> theirs(count, context);
  contest_t{floor_bytes, ours.data(), sizeof(T) * count,
            [&] { return agree(ours.data(), theirs.data(), count, context); }, peer_name}
      .run(
          c, {}, [&](context_t& on) { gantry(ours.data(), on); },
          with_scratch([&](void* scratch, std::size_t& bytes) {
            return peer(scratch, bytes, theirs.data(), context.stream());
          }));
}

/// From 0 to below `limit`, by Zipf's law.
int zipf(std::mt19937& random, int limit) {
  return static_cast<int>(std::pow(limit, std::generate_canonical<double, 32>(random))) - 1;
}

struct triple_t {
  __device__ int64_t operator()(uint8_t item) const { return int64_t{3} * item; }
};

void widening_transform(case_t& c, int floor_bytes) {
  const int count = floor_bytes / 9;
  const auto in = random_mem<uint8_t>(count, shared_context());
  compare<int64_t>(
      c, floor_bytes, count,
      [&](int64_t* out, context_t& on) { gantry::transform(in.data(), count, out, triple_t{}, on); },
      [&](const void* scratch, std::size_t& /*bytes*/, int64_t* out, cudaStream_t stream) {
        if (scratch == nullptr) return cudaSuccess;
        return cub::DeviceTransform::Transform(in.data(), out, count,
                                               cuda::proclaim_copyable_arguments(triple_t{}), stream);
      });
}

void widening_scan(case_t& c, int floor_bytes) {
  const int count = floor_bytes / 12;
  const auto in = random_mem<int>(count, shared_context());
  compare<int64_t>(
      c, floor_bytes, count,
      [&](int64_t* out, context_t& on) { exclusive_scan(in.data(), count, out, int64_t{0}, plus_t{}, on); },
      [&](void* scratch, std::size_t& bytes, int64_t* out, cudaStream_t stream) {
        return cub::DeviceScan::ExclusiveScan(scratch, bytes, in.data(), out, plus_t{}, int64_t{0}, count,
                                              stream);
      });
}

/// Which of its columns a row reads depends on its tag.
struct tagged_row_t {
  const uint8_t* tags;
  const int* narrow;
  const int64_t* wide;
  __device__ int64_t operator()(int64_t i) const {
    if (tags[i] < 64) return narrow[i];
    return tags[i] < 128 ? wide[i] : 0;
  }
};

void branching_scan(case_t& c, int floor_bytes) {
  const int count = floor_bytes / 21;
  const auto tags = random_mem<uint8_t>(count, shared_context());
  const auto narrow = random_mem<int>(count, shared_context());
  const auto wide = random_mem<int64_t>(count, shared_context());
  const tagged_row_t row{tags.data(), narrow.data(), wide.data()};
  const auto rows = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), row);
  compare<int64_t>(
      c, floor_bytes, count,
      [&](int64_t* out, context_t& on) { transform_inclusive_scan(row, count, out, plus_t{}, on); },
      [&](void* scratch, std::size_t& bytes, int64_t* out, cudaStream_t stream) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, rows, out, count, stream);
      });
}

struct is_newline_t {
  const uint8_t* text;
  __device__ bool operator()(int64_t i) const { return text[i] == '\n'; }
};

/// Neither the function's result nor the sum shows how little each call reads.
void count_of_lines(case_t& c, int count) {
  const auto text = random_mem<uint8_t>(count, shared_context());
  const is_newline_t is_newline{text.data()};
  const auto newlines = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), is_newline);
  compare<int64_t>(
      c, count, 1,
      [&](int64_t* out, context_t& on) {
        transform_reduce(is_newline, count, out, int64_t{0}, plus_t{}, on);
      },
      [&](void* scratch, std::size_t& bytes, int64_t* out, cudaStream_t stream) {
        return cub::DeviceReduce::Reduce(scratch, bytes, newlines, out, count, plus_t{}, int64_t{0}, stream);
      });
}

void scan_by_narrow_keys(case_t& c, int floor_bytes) {
  const int count = floor_bytes / 17;
  std::mt19937 random(1);
  std::vector<uint8_t> runs;
  for (uint8_t key = 0; std::ssize(runs) < count; ++key) runs.resize(runs.size() + 1 + zipf(random, 64), key);
  const auto keys = to_mem(runs, shared_context());
  const auto values = random_mem<int64_t>(count, shared_context());
  compare<int64_t>(
      c, floor_bytes, count,
      [&](int64_t* out, context_t& on) {
        inclusive_scan_by_key(keys.data(), values.data(), count, out, plus_t{}, on);
      },
      [&](void* scratch, std::size_t& bytes, int64_t* out, cudaStream_t stream) {
        return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, keys.data(), values.data(), out, count,
                                                  cuda::std::equal_to<>{}, stream);
      });
}

template <class T>
void compare_histograms(case_t& c, int floor_bytes, const mem_t<T>& in, int bins, T upper) {
  const auto count = static_cast<int>(in.size());
  compare<int>(
      c, floor_bytes, bins,
      [&](int* out, context_t& on) { histogram(in.data(), count, out, bins, T{0}, upper, on); },
      [&](void* scratch, std::size_t& bytes, int* out, cudaStream_t stream) {
        return cub::DeviceHistogram::HistogramEven(scratch, bytes, in.data(), out, bins + 1, T{0}, upper,
                                                   count, stream);
      });
}

template <int bins>
void skewed_histogram(case_t& c, int floor_bytes) {
  std::mt19937 random(1);
  std::vector<int> samples(floor_bytes / 4);
  std::ranges::generate(samples, [&] { return zipf(random, bins); });
  compare_histograms(c, floor_bytes, to_mem(samples, shared_context()), bins, bins);
}

/// The edges are exact in binary, so both sides must bin every sample alike.
void histogram_of_doubles(case_t& c, int floor_bytes) {
  compare_histograms(c, floor_bytes, random_mem<double>(floor_bytes / 8, shared_context()), 256, 1.0);
}

/// As many needles as keys.
void skewed_search(case_t& c, int floor_bytes) {
  const int count = floor_bytes / 20;
  std::vector<double> items(count);
  std::iota(items.begin(), items.end(), 0.0);
  const auto keys = to_mem(items, shared_context());
  std::mt19937 random(1);
  std::ranges::generate(items, [&] { return zipf(random, count); });
  const auto needles = to_mem(items, shared_context());
  compare<int>(
      c, floor_bytes, count,
      [&](int* out, context_t& on) {
        sorted_search(needles.data(), count, keys.data(), count, out, bound_t::lower, cuda::std::less<>{},
                      on);
      },
      [&](const void* scratch, std::size_t& /*bytes*/, int* out, cudaStream_t stream) {
        if (scratch != nullptr) {
          thrust::lower_bound(thrust::cuda::par_nosync.on(stream), keys.data(), keys.data() + count,
                              needles.data(), needles.data() + count, out);
        }
        return cudaSuccess;
      },
      "thrust");
}

void largest_float(case_t& c, int floor_bytes) {
  context_t& context = shared_context();
  const int count = floor_bytes / 4;
  const auto in = random_mem<float>(count, context);
  const mem_t<arg_t<float>> ours(1, context);
  const mem_t<arg_t<float>> theirs(1, context);
  contest_t{in.size() * sizeof(float), ours.data(), sizeof(arg_t<float>),
            [&] { return from_mem(ours)[0].index == from_mem(theirs)[0].index; }}
      .run(
          c, {}, [&](context_t& on) { arg_max(in.data(), count, ours.data(), on); },
          with_scratch([&](void* scratch, std::size_t& bytes) {
            return cub::DeviceReduce::ArgMax(scratch, bytes, in.data(), &theirs.data()->value,
                                             &theirs.data()->index, count, context.stream());
          }));
}

/// Lengths are exponentially distributed.
template <class Item, class Sum, int mean_length, class Op = plus_t>
void ragged_reduce(case_t& c, int floor_bytes) {
  const int count = floor_bytes / static_cast<int>(sizeof(Item));
  std::mt19937 random(1);
  std::exponential_distribution<double> length(1.0 / mean_length);
  std::vector<int> bounds{0};
  while (bounds.back() < count)
    bounds.push_back(std::min(bounds.back() + static_cast<int>(length(random)), count));
  const int segments = static_cast<int>(bounds.size()) - 1;
  const auto offsets = to_mem(bounds, shared_context());
  const auto in = random_mem<Item>(count, shared_context());
  compare<Sum>(
      c, floor_bytes, segments,
      [&](Sum* out, context_t& on) {
        segmented_reduce(in.data(), count, offsets.data(), segments, out, Sum{}, Op{}, on);
      },
      [&](void* scratch, std::size_t& bytes, Sum* out, cudaStream_t stream) {
        return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, in.data(), out, segments, offsets.data(),
                                                  offsets.data() + 1, Op{}, Sum{}, stream);
      });
}

const registrar_t cases([] {
  using named_t = std::pair<const char*, void (*)(case_t&, int)>;
  for (const auto& [name, body] :
       {named_t{"transform/u8-i64", widening_transform},
        {"reduce/newlines", count_of_lines},
        {"scan/i32-i64", widening_scan},
        {"scan/branching", branching_scan},
        {"scan_by_key/u8-i64", scan_by_narrow_keys},
        {"histogram/zipf-20000", skewed_histogram<20'000>},
        {"histogram/zipf-100000", skewed_histogram<100'000>},
        {"histogram/f64", histogram_of_doubles},
        {"search/zipf-f64", skewed_search},
        {"arg_max/f32", largest_float},
        {"segmented_reduce/i64/300", ragged_reduce<int64_t, int64_t, 300>},
        {"segmented_reduce/i64/1000", ragged_reduce<int64_t, int64_t, 1'000>},
        {"segmented_reduce/i64/5000", ragged_reduce<int64_t, int64_t, 5'000>},
        {"segmented_reduce/u8-i32/3000", ragged_reduce<uint8_t, int, 3'000>},
        {"segmented_reduce/24B/1000", ragged_reduce<words_t<6>, words_t<6>, 1'000, user_op_t>},
        {"segmented_reduce/24B/3000", ragged_reduce<words_t<6>, words_t<6>, 3'000, user_op_t>}}) {
    for (const int megabytes : {2, 11, 47}) {
      add_case(name_of("assorted/", name, "/", megabytes, "MB"),
               [=, body = body](case_t& c) { body(c, megabytes * 1'000'003); });
    }
  }
});

}  // namespace
}  // namespace gantry::bench
