#pragma once

// Transform, reduce and scan beside CUB at its best: scratch allocated beforehand, 32-bit counts, and
// an operator that lets its transform use TMA.

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_transform.cuh>

#include <functional>

#include "kernels/contest.hpp"
#include "kernels/data.cuh"

namespace gantry::bench {

/// How a case reads its items.
enum class via_t { pointer, lambda, iterator };

template <class T>
struct read_t {
  const T* items;
  __device__ T operator()(std::int64_t i) const { return items[i]; }
};

/// The input as an iterator. CUB has no other way to take a lambda.
template <via_t via, class Count, class T>
auto iterator_for(const T* items) {
  if constexpr (via == via_t::pointer) {
    return items;
  } else {
    return thrust::make_transform_iterator(thrust::counting_iterator<Count>(0), read_t<T>{items});
  }
}

/// A case's random input, and an output for each side. With `offset`, none is aligned like another.
template <class T>
struct buffers_t {
  buffers_t(std::int64_t count, std::int64_t out_count, bool offset, context_t& context)
      : blocks{random_mem<T>(count + 1, context), mem_t<T>(out_count + 3, context),
               mem_t<T>(out_count + 3, context)},
        in(blocks[0].data() + (offset ? 1 : 0)),
        ours(blocks[1].data() + (offset ? 3 : 0)),
        theirs(blocks[2].data() + (offset ? 3 : 0)),
        result_bytes(out_count * sizeof(T)),
        same([=, this, &context] { return agree(ours, theirs, out_count, context); }) {}

  contest_t contest(std::size_t floor_bytes) const { return {floor_bytes, ours, result_bytes, same}; }

  mem_t<T> blocks[3];
  const T* in;
  T* ours;
  T* theirs;
  std::size_t result_bytes;
  std::function<bool()> same;
};

template <class T, class Op, via_t via = via_t::pointer, class Count = int>
void reduce_case(case_t& c, std::int64_t count, const setting_t& setting) {
  context_t& context = shared_context();
  const buffers_t<T> data(count, 1, setting.offset, context);
  const auto in = iterator_for<via, Count>(data.in);
  const T init = neutral<T>();
  const auto ours = [&](context_t& on) {
    if constexpr (via == via_t::lambda) {
      gantry::transform_reduce(read_t<T>{data.in}, count, data.ours, init, Op{}, on);
    } else {
      gantry::reduce(in, count, data.ours, init, Op{}, on);
    }
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::Reduce(scratch, bytes, in, data.theirs, static_cast<Count>(count), Op{}, init,
                                     context.stream());
  };
  contest_t contest = data.contest(count * sizeof(T));
  if constexpr (std::is_same_v<T, matrix_t>) {
    // CUB's reduce reorders the product, so the reference is the last item of its scan.
    contest.check = [&] {
      const mem_t<T> products(count, context);
      with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceScan::InclusiveScan(scratch, bytes, in, products.data(), Op{},
                                              static_cast<Count>(count), context.stream());
      })();
      return agree(data.ours, products.end() - 1, 1, context);
    };
  }
  contest.run(c, setting, ours, with_scratch(cub));
}

template <class T, class Op, via_t via = via_t::pointer, class Count = int>
void scan_case(case_t& c, std::int64_t count, const setting_t& setting) {
  context_t& context = shared_context();
  const buffers_t<T> data(count, count, setting.offset, context);
  const auto in = iterator_for<via, Count>(data.in);
  const auto ours = [&](context_t& on) {
    if constexpr (via == via_t::lambda) {
      gantry::transform_inclusive_scan(read_t<T>{data.in}, count, data.ours, Op{}, on);
    } else {
      gantry::inclusive_scan(in, count, data.ours, Op{}, on);
    }
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveScan(scratch, bytes, in, data.theirs, Op{}, static_cast<Count>(count),
                                          context.stream());
  };
  data.contest(2 * count * sizeof(T)).run(c, setting, ours, with_scratch(cub));
}

struct twice_t {
  template <class T>
  __device__ T operator()(const T& item) const {
    return user_op_t{}(item, item);
  }
};

template <class T, via_t via = via_t::pointer, class Count = int>
void transform_case(case_t& c, std::int64_t count, const setting_t& setting) {
  context_t& context = shared_context();
  const buffers_t<T> data(count, count, setting.offset, context);
  const auto in = iterator_for<via, Count>(data.in);
  const auto ours = [&](context_t& on) { gantry::transform(in, count, data.ours, twice_t{}, on); };
  const auto cub = [&] {
    check(cub::DeviceTransform::Transform(in, data.theirs, static_cast<Count>(count),
                                          cuda::proclaim_copyable_arguments(twice_t{}), context.stream()),
          "CUB");
  };
  data.contest(2 * count * sizeof(T)).run(c, setting, ours, cub);
}

}  // namespace gantry::bench
