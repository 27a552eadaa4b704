// The segmented sort and top-k, beside CUB. Its top-k, which older versions lack, is unsorted and breaks ties
// as it likes. torch_topk.py times PyTorch on the same rows.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>
#if __has_include(<cub/device/device_batched_topk.cuh>)
#include <cub/device/device_batched_topk.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>
#define GANTRY_CUB_HAS_TOP_K
#endif

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include <gantry/kernels/segmented_sort.cuh>
#include <gantry/kernels/top_k.cuh>

#include "kernels/contest.hpp"
#include "kernels/data.cuh"

namespace gantry::bench {
namespace {

constexpr cuda::std::greater<> greater;

/// Lengths within half of `length` either way, or for 0 a power law.
std::vector<int> ragged(int count, int length) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(1e-9, 1);
  std::vector<int> offsets{0};
  while (offsets.back() < count) {
    const double next = length > 0 ? length * (0.5 + uniform(random)) + 0.5
                                   : std::min(4 * std::pow(uniform(random), -1 / 1.1), count / 16.0);
    offsets.push_back(static_cast<int>(std::min<double>(offsets.back() + next, count)));
  }
  return offsets;
}

template <bool pairs>
void sort_case(case_t& c, int count, int length) {
  context_t& context = shared_context();
  const auto offsets = to_mem(ragged(count, length), context);
  const int* const starts = offsets.data();
  const auto segments = static_cast<int>(offsets.size()) - 1;
  const std::int64_t words = std::int64_t{count} * (pairs ? 2 : 1);
  const auto in = random_mem<std::uint32_t>(words, context);
  const mem_t<std::uint32_t> ours(words, context);
  const mem_t<std::uint32_t> theirs(words, context);
  const auto gantry = [&](context_t& on) {
    if constexpr (pairs) {
      segmented_sort_pairs(in.data(), in.data() + count, count, starts, segments, ours.data(),
                           ours.data() + count, cuda::std::less<>{}, on);
    } else {
      segmented_sort(in.data(), count, starts, segments, ours.data(), cuda::std::less<>{}, on);
    }
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    if constexpr (pairs) {
      return cub::DeviceSegmentedSort::StableSortPairs(scratch, bytes, in.data(), theirs.data(),
                                                       in.data() + count, theirs.data() + count, count,
                                                       segments, starts, starts + 1, context.stream());
    } else {
      return cub::DeviceSegmentedSort::StableSortKeys(scratch, bytes, in.data(), theirs.data(), count,
                                                      segments, starts, starts + 1, context.stream());
    }
  };
  const contest_t contest{static_cast<std::size_t>(8 * words + 4 * segments), ours.data(), 4 * ours.size(),
                          [&] { return agree(ours.data(), theirs.data(), words, context); }};
  contest.run(c, {}, gantry, with_scratch(cub));
}

enum class scores_t { normal, ascending, equal };

struct write_score_t {
  float* scores;
  scores_t kind;

  __device__ void operator()(std::int64_t i) const {
    const float normal = normcdfinvf((static_cast<float>(random_bits(i) >> 8) + 0.5F) * 0x1p-24F);
    const auto ordered = static_cast<float>(kind == scores_t::ascending ? i : 1);
    scores[i] = kind == scores_t::normal ? normal : ordered;
  }
};

/// Counts what a row's winners get wrong: each must be at its index, and go after the one before it. And
/// exactly `k` of the row's scores must reach the last.
struct fault_t {
  const float* scores;
  const float* values;
  const int* indices;
  int length;
  int k;

  __device__ bool reaches(float score, int index, std::int64_t place) const {
    return score > values[place] || (score == values[place] && index <= indices[place]);
  }

  __device__ std::int64_t operator()(std::int64_t i) const {
    const std::int64_t row = i / length;
    const auto rank = static_cast<int>(i % length);
    const std::int64_t place = row * k + rank;
    const bool wrong = rank < k && (static_cast<unsigned>(indices[place]) >= static_cast<unsigned>(length) ||
                                    scores[row * length + indices[place]] != values[place] ||
                                    (rank > 0 && reaches(values[place], indices[place], place - 1)));
    return (wrong ? std::int64_t{1} << 32 : 0) + static_cast<int>(reaches(scores[i], rank, row * k + k - 1));
  }
};

/// Rows of scores, and an output for each side.
struct selection_trial_t {
  int rows;
  int length;
  int k;
  context_t& context = shared_context();
  mem_t<float> scores{std::int64_t{rows} * length, context};
  mem_t<float> values{3 * rows * k, context};
  mem_t<int> indices{3 * rows * k, context};

  void select(context_t& on) const {
    if (rows == 1) {
      top_k(scores.data(), length, k, values.data(), indices.data(), greater, on);
    } else {
      segmented_top_k(scores.data(), std::ssize(scores), fixed_length(length), rows, k, values.data(),
                      indices.data(), greater, on);
    }
  }

#ifdef GANTRY_CUB_HAS_TOP_K
  /// One row, and then its winners' sort if they are many.
  std::function<void()> cub_flat() const {
    const auto select = with_scratch([this](void* scratch, std::size_t& bytes) {
      const cuda::std::execution::env env{
          cuda::stream_ref(context.stream()),
          cuda::execution::require(cuda::execution::determinism::not_guaranteed,
                                   cuda::execution::output_ordering::unsorted)};
      return cub::DeviceTopK::MaxPairs(scratch, bytes, scores.data(), values.data() + k,
                                       cuda::counting_iterator(0), indices.data() + k, length, k, env);
    });
    if (k < 1'000) return select;
    return [select, sort = with_scratch([this](void* scratch, std::size_t& bytes) {
                      return cub::DeviceRadixSort::SortPairsDescending(
                          scratch, bytes, values.data() + k, values.data() + 2 * k, indices.data() + k,
                          indices.data() + 2 * k, k, 0, 32, context.stream());
                    })] {
      select();
      sort();
    };
  }

  /// It takes only short rows, whose length is known at compile time.
  template <int known_length, int known_k>
  std::function<void()> cub_rows() const {
    return with_scratch([this](void* scratch, std::size_t& bytes) {
      const auto strided = [](auto* first, int stride) {
        return cuda::make_strided_iterator(cuda::make_counting_iterator(first), stride);
      };
      const cuda::std::execution::env env{
          cuda::stream_ref(context.stream()),
          cuda::execution::require(cuda::execution::determinism::not_guaranteed,
                                   cuda::execution::tie_break::unspecified,
                                   cuda::execution::output_ordering::unsorted)};
      return cub::DeviceBatchedTopK::MaxPairs(
          scratch, bytes, strided(scores.data(), length), strided(values.data() + rows * k, k),
          cuda::make_constant_iterator(cuda::counting_iterator(0)), strided(indices.data() + rows * k, k),
          cuda::args::constant<known_length>{}, cuda::args::constant<known_k>{}, std::int64_t{rows}, env);
    });
  }
#endif
};

void top_k_case(case_t& c, int rows, int length, int k, scores_t kind) {
  const selection_trial_t t{rows, length, k};
  transform(write_score_t{t.scores.data(), kind}, std::ssize(t.scores), t.context);
  constexpr effort_t effort{.samples = 9, .seconds = 0.015};
  c.floor_bytes(4 * t.scores.size() + std::size_t{8} * rows * k);
  c.ours("gantry", queued(t.context.stream(), [&] { t.select(t.context); }, effort));
  const fault_t fault{t.scores.data(), t.values.data(), t.indices.data(), length, k};
  require(transform_reduce(fault, std::ssize(t.scores), 0, cuda::std::plus<>{}, t.context) == rows * k,
          "the winners");
#ifdef GANTRY_CUB_HAS_TOP_K
  if (rows == 1) c.peer("cub", queued(t.context.stream(), t.cub_flat(), effort));
  if (length == 256 && k == 8) c.peer("cub", queued(t.context.stream(), t.cub_rows<256, 8>(), effort));
#endif
}

const registrar_t cases([] {
  for (const auto& [name, body] : {std::pair{"keys", &sort_case<false>}, {"pairs", &sort_case<true>}}) {
    const auto add = [name = name, body = body](int count, int length) {
      add_case(name_of("segmented_sort/", name, "/", count, "/",
                       length > 0 ? std::to_string(length) : "power-law"),
               [=](case_t& c) { body(c, count, length); });
    };
    for (const int count : {4'099, 65'001, 1'000'003, 17'000'001, 130'000'001}) {
      for (const int length : {32, 1'024, 0}) add(count, length);
    }
    for (const int length : {8, 200, 2'500, 6'000, 12'000, 100'000}) add(17'000'001, length);
  }
  for (const auto& [name, kind] : {std::pair{"normal", scores_t::normal},
                                   {"ascending", scores_t::ascending},
                                   {"equal", scores_t::equal}}) {
    const auto add = [name = name, kind = kind](int rows, int length, int k) {
      add_case(name_of("top_k/", name, "/", rows, "x", length, "/", k),
               [=](case_t& c) { top_k_case(c, rows, length, k, kind); });
    };
    for (const int k : {100, 10'000}) {
      for (const int length : {65'001, 1'000'003, 17'000'001, 130'000'001}) add(1, length, k);
    }
    add(256, 131'072, 50);
    add(64, 50'257, 50);
    add(4'096, 4'099, 100);
    add(65'536, 256, 8);
  }
});

}  // namespace
}  // namespace gantry::bench
