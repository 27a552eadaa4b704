// Transform, reduce and scan: the headline cases, and a sweep over items, operators, inputs and sizes.

#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

#include <cmath>
#include <string>

#include "kernels/beside_cub.cuh"

namespace gantry::bench {
namespace {

using body_t = void (*)(case_t&, std::int64_t, const setting_t&);
using plus_t = cuda::std::plus<>;
using std::uint16_t, std::uint64_t, std::uint8_t;

constexpr std::int64_t gib = std::int64_t{1} << 30;

void add(const std::string& name, body_t body, std::int64_t count, setting_t setting = {}) {
  add_case(name, [=](case_t& c) { body(c, count, setting); });
}

/// A sum that ends up on the host, beside three ways to get it there.
void returned_case(case_t& c, int count) {
  context_t& context = shared_context();
  cudaStream_t const stream = context.stream();
  const auto in = random_mem<float>(count, context);
  const float* const items = in.data();
  const mem_t<float> on_device(1, context);
  const mem_t<float> pinned(1, context, memory_space_host);
  const auto cub_into = [&](float* out) {
    return with_scratch([=](void* scratch, std::size_t& bytes) {
      return cub::DeviceReduce::Reduce(scratch, bytes, items, out, count, plus_t{}, 0.0F, stream);
    });
  };

  float ours = 0;
  c.ours("caching", host_time([&] { ours = gantry::reduce(items, count, 0.0F, plus_t{}, context); }));
  bare_context_t bare;
  c.ours("bare", host_time([&] { ours = gantry::reduce(items, count, 0.0F, plus_t{}, bare); }));
  const auto peer = [&](const char* name, const std::function<float()>& call) {
    float theirs = 0;
    c.peer(name, host_time([&] { theirs = call(); }));
    require(std::abs(ours - theirs) <= 1e-4F * theirs, "the sums agree");
  };
  peer("cub-pinned", [&, sum = cub_into(pinned.data())] {
    sum();
    synchronize(stream);
    return *pinned.data();
  });
  peer("cub-copy", [&, sum = cub_into(on_device.data())] {
    float result = 0;
    sum();
    check(cudaMemcpyAsync(&result, on_device.data(), sizeof(result), cudaMemcpyDeviceToHost, stream),
          "cudaMemcpyAsync");
    synchronize(stream);
    return result;
  });
  peer("thrust",
       [&] { return thrust::reduce(thrust::cuda::par.on(stream), items, items + count, 0.0F, plus_t{}); });
}

void add_headlines() {
  for (const int power : {14, 17, 20})
    add(name_of("reduce/f32/2^", power), reduce_case<float, plus_t>, 1 << power);
  for (const int power : {10, 14, 17, 20}) {
    add_case(name_of("reduce/f32/2^", power, "/returned"), [=](case_t& c) { returned_case(c, 1 << power); });
  }
  add("reduce/f32/1GiB", reduce_case<float, plus_t>, gib / 4);
  add("reduce/f32-user/1GiB", reduce_case<float, user_op_t>, gib / 4);
  add("reduce/matrix/1GiB", reduce_case<matrix_t, user_op_t>, gib / 16);
  for (const int power : {10, 14, 17, 20, 22})
    add(name_of("scan/f32/2^", power), scan_case<float, plus_t>, 1 << power);
  add("scan/f32/1GiB", scan_case<float, plus_t>, gib / 4);
  add("scan/u64/1GiB", scan_case<uint64_t, plus_t>, gib / 8);
  add("scan/u8/1GiB", scan_case<uint8_t, plus_t>, gib);
  add("scan/matrix/1GiB", scan_case<matrix_t, user_op_t>, gib / 16);
  add("transform/f32/1GiB", transform_case<float>, gib / 4);
}

/// Odd counts, from one item to about a gibibyte.
void add_sizes(const std::string& name, body_t body, int item_bytes, setting_t setting = {}) {
  for (const std::int64_t bytes :
       {1, 9'000, 330'000, 3'100'000, 13'000'000, 47'000'000, 190'000'000, 1'000'000'000}) {
    const std::int64_t count = bytes / item_bytes | 1;
    add(name_of("sweep/", name, "/", count), body, count, setting);
  }
}

template <class T, class Op, via_t via = via_t::pointer>
void add_folds(const std::string& name, setting_t setting = {}) {
  add_sizes("reduce/" + name, reduce_case<T, Op, via>, sizeof(T), setting);
  add_sizes("scan/" + name, scan_case<T, Op, via>, sizeof(T), setting);
}

template <class T, class Op>
void add_item(const std::string& name) {
  for (const bool offset : {false, true}) {
    const std::string full = name + (offset ? "-offset" : "");
    add_folds<T, Op>(full, {.offset = offset});
    add_sizes("transform/" + full, transform_case<T>, sizeof(T), {.offset = offset});
  }
}

void add_sweep() {
  add_item<uint8_t, plus_t>("u8");
  add_item<uint16_t, cuda::maximum<>>("u16-max");
  add_item<float, plus_t>("f32");
  add_item<uint64_t, plus_t>("u64");
  add_item<words_t<3>, user_op_t>("12B-user");
  add_item<matrix_t, user_op_t>("matrix");
  add_item<words_t<16>, user_op_t>("64B-user");
  add_folds<float, user_op_t>("f32-user");
  add_folds<uint8_t, plus_t, via_t::lambda>("u8-lambda");
  add_folds<float, plus_t, via_t::lambda>("f32-lambda");
  add_folds<uint64_t, user_op_t, via_t::iterator>("u64-user-iterator");
  add_sizes("transform/f32-iterator", transform_case<float, via_t::iterator>, sizeof(float));
  add_folds<float, plus_t>("f32-contexts", {.every_context = true});
  add_folds<float, plus_t>("f32-graph", {.in_graph = true});
  add_sizes("transform/f32-graph", transform_case<float>, sizeof(float), {.in_graph = true});

  constexpr std::int64_t huge = 4 * gib + 3;
  add(name_of("sweep/reduce/u8/", huge), reduce_case<uint8_t, plus_t, via_t::pointer, std::int64_t>, huge);
  add(name_of("sweep/scan/u8/", huge), scan_case<uint8_t, plus_t, via_t::pointer, std::int64_t>, huge);
}

const registrar_t cases([] {
  add_headlines();
  add_sweep();
});

}  // namespace
}  // namespace gantry::bench
