// The calls on runs of keys, partition and find_if, beside CUB.

#include <cub/device/device_partition.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#if CCCL_VERSION >= 3005000
#include <cub/device/device_find.cuh>
#endif

#include "kernels/contest.hpp"
#include "kernels/data.cuh"

namespace gantry::bench {
namespace {

using plus_t = cuda::std::plus<>;

/// 1 for one index in `length`, at random.
struct is_head_t {
  int length;
  __device__ int operator()(std::int64_t i) const {
    return static_cast<int>(i == 0 || random_bits(i) % length == 0);
  }
};

/// What one side writes: up to `count` keys and as many values, and a number.
template <class Value>
struct results_t {
  explicit results_t(int count)
      : keys(fill(0, count, shared_context())), values(fill(Value{}, count, shared_context())) {}

  mem_t<int> keys;
  mem_t<Value> values;
  mem_t<int> number = fill(0, 1, shared_context());
};

/// Ascending keys in runs of a mean `length`, and the two sides' results.
template <class Value>
struct trial_t {
  trial_t(int items, int length) : count(items), keys(count, context), ours(count), theirs(count) {
    transform_inclusive_scan(is_head_t{length}, count, keys.data(), plus_t{}, context);
    runs = keys.at(count - 1);
  }

  void run(case_t& c, std::int64_t floor_words, const std::function<void(context_t&)>& gantry,
           const std::function<cudaError_t(void*, std::size_t&)>& cub) const {
    const auto same = [&] {
      return ours.number.at(0) == theirs.number.at(0) &&
             agree(ours.keys.data(), theirs.keys.data(), count, context) &&
             agree(ours.values.data(), theirs.values.data(), count, context);
    };
    contest_t{static_cast<std::size_t>(4 * floor_words), ours.number.data(), 0, same}.run(c, {}, gantry,
                                                                                          with_scratch(cub));
  }

  context_t& context = shared_context();
  cudaStream_t stream = context.stream();
  int count;
  std::int64_t runs = 0;
  mem_t<int> keys;
  results_t<Value> ours;
  results_t<Value> theirs;
};

void reduce_by_key_case(case_t& c, int count, int length) {
  const trial_t<float> t(count, length);
  const auto values = random_mem<float>(count, t.context);
  t.run(
      c, 2 * (count + t.runs),
      [&](context_t& on) {
        reduce_by_key(t.keys, values, t.ours.keys, t.ours.values, plus_t{}, t.ours.number, on);
      },
      [&](void* scratch, std::size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, t.keys.data(), t.theirs.keys.data(),
                                              values.data(), t.theirs.values.data(), t.theirs.number.data(),
                                              plus_t{}, count, t.stream);
      });
}

void scan_by_key_case(case_t& c, int count, int length) {
  const trial_t<float> t(count, length);
  const auto values = random_mem<float>(count, t.context);
  t.run(
      c, std::int64_t{3} * count,
      [&](context_t& on) { inclusive_scan_by_key(t.keys, values, t.ours.values, plus_t{}, on); },
      [&](void* scratch, std::size_t& bytes) {
        return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, t.keys.data(), values.data(),
                                                  t.theirs.values.data(), count, cuda::std::equal_to<>{},
                                                  t.stream);
      });
}

void unique_case(case_t& c, int count, int length) {
  const trial_t<int> t(count, length);
  t.run(
      c, count + t.runs, [&](context_t& on) { gantry::unique(t.keys, t.ours.keys, t.ours.number, on); },
      [&](void* scratch, std::size_t& bytes) {
        return cub::DeviceSelect::Unique(scratch, bytes, t.keys.data(), t.theirs.keys.data(),
                                         t.theirs.number.data(), count, t.stream);
      });
}

void run_length_case(case_t& c, int count, int length) {
  const trial_t<int> t(count, length);
  t.run(
      c, count + 2 * t.runs,
      [&](context_t& on) { run_length_encode(t.keys, t.ours.keys, t.ours.values, t.ours.number, on); },
      [&](void* scratch, std::size_t& bytes) {
        return cub::DeviceRunLengthEncode::Encode(scratch, bytes, t.keys.data(), t.theirs.keys.data(),
                                                  t.theirs.values.data(), t.theirs.number.data(), count,
                                                  t.stream);
      });
}

struct is_odd_t {
  __device__ bool operator()(int key) const { return key % 2 != 0; }
};

/// CUB writes the rest backwards from the end of its one output, so only what is kept is compared.
void partition_case(case_t& c, int count, int length) {
  const trial_t<int> t(count, length);
  const auto same = [&] {
    const int kept = t.theirs.number.at(0);
    return t.ours.number.at(0) == kept && agree(t.ours.keys.data(), t.theirs.keys.data(), kept, t.context);
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DevicePartition::If(scratch, bytes, t.keys.data(), t.theirs.keys.data(),
                                    t.theirs.number.data(), count, is_odd_t{}, t.stream);
  };
  contest_t{2 * sizeof(int) * count, t.ours.keys.data(), sizeof(int) * count, same}.run(
      c, {},
      [&](context_t& on) {
        gantry::partition(t.keys, t.ours.keys, t.ours.values, is_odd_t{}, t.ours.number, on);
      },
      with_scratch(cub));
}

#if CCCL_VERSION >= 3005000
struct is_between_t {
  int low;
  int high;
  __device__ bool operator()(int key) const { return key > low && key <= high; }
};

/// The first match lies a `share`th of the way in, which for 1 is beyond the end. Every later key matches
/// too, unless it is `lone`.
template <bool lone>
void find_case(case_t& c, int count, int share) {
  const trial_t<int> t(count, 1);
  const is_between_t matches{count / share, lone ? count / share + 1 : count};
  t.run(
      c, count / share, [&](context_t& on) { gantry::find_if(t.keys, matches, t.ours.number, on); },
      [&](void* scratch, std::size_t& bytes) {
        return cub::DeviceFind::FindIf(scratch, bytes, t.keys.data(), t.theirs.number.data(), matches, count,
                                       t.stream);
      });
}
#endif

const registrar_t cases([] {
  using named_t = std::pair<const char*, void (*)(case_t&, int, int)>;
  for (const auto& [name, body] : {named_t{"reduce_by_key", reduce_by_key_case},
                                   {"scan_by_key", scan_by_key_case},
                                   {"unique", unique_case},
                                   {"run_length_encode", run_length_case},
#if CCCL_VERSION >= 3005000
                                   {"find_if", find_case<false>},
                                   {"find_if_lone", find_case<true>},
#endif
                                   {"partition", partition_case}}) {
    for (const int count : {3'001, 100'003, 1'000'003, 6'000'011, 70'000'027}) {
      for (const int length : {1, 4, 30, 500}) {
        add_case(name_of("groups/", name, "/", count, "/", length),
                 [=, body = body](case_t& c) { body(c, count, length); });
      }
    }
  }
});

}  // namespace
}  // namespace gantry::bench
