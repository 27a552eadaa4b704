// Sorts beside CUB's, on sizes that are no powers of two.

#include <string>

#include <gantry/alloc.hpp>
#include <gantry/kernels/sort.cuh>

#include "kernels/data.cuh"
#include "sorting/cub_sorts.cuh"
#include "sorting/distributions.cuh"
#include "sorting/modest_context.hpp"
#include "sorting/peer.cuh"

namespace gantry::bench {
namespace {

using std::uint32_t;
using std::uint64_t;

template <class Key>
struct write_row_t {
  distribution_t distribution;
  int count;
  Key* keys;
  uint32_t* values;

  __device__ void operator()(int i) const {
    if constexpr (std::is_same_v<Key, record_t>) {
      const auto bits = make_key<uint64_t>(distribution, i, count);
      keys[i] = {bits >> 20, static_cast<uint32_t>(bits & 0xfffff), static_cast<uint32_t>(i)};
    } else {
      keys[i] = make_key<Key>(distribution, i, count);
    }
    if (values != nullptr) values[i] = i;
  }
};

template <class T>
bool same_bytes(const mem_t<T>& a, const mem_t<T>& b, context_t& context) {
  return agree(reinterpret_cast<const char*>(a.data()), reinterpret_cast<const char*>(b.data()),
               a.size() * sizeof(T), context);
}

template <class Key, bool has_values>
void time_sort(case_t& c, distribution_t distribution, int count, bool in_graph, context_t& context) {
  const mem_t<Key> keys(count, context);
  const mem_t<uint32_t> values(has_values ? count : 0, context);
  transform(write_row_t<Key>{distribution, count, keys.data(), values.data()}, count, context);
  const auto our_keys = keys.clone();
  const auto our_values = values.clone();
  const auto their_keys = keys.clone();
  const auto their_values = values.clone();
  const auto ours = [&] {
    if constexpr (std::is_same_v<Key, record_t>) {
      gantry::sort(keys.data(), count, our_keys.data(), by_major_and_minor_t{}, context);
    } else if constexpr (has_values) {
      sort_pairs(keys.data(), values.data(), count, our_keys.data(), our_values.data(), cuda::std::less<>{},
                 context);
    } else {
      gantry::sort(keys.data(), count, our_keys.data(), cuda::std::less<>{}, context);
    }
  };
  const auto theirs = [&](void* scratch, std::size_t& bytes) {
    return cub_sort(scratch, bytes, keys.data(), values.data(), count, their_keys.data(), their_values.data(),
                    context.stream());
  };
  c.floor_bytes(2 * (keys.size() * sizeof(Key) + values.size() * sizeof(uint32_t)));
  if (in_graph) {
    std::size_t bytes = 0;
    check(theirs(nullptr, bytes), "CUB's scratch query");
    const mem_t<std::byte> scratch(bytes + 1, context);
    const graph_t our_graph = capture(context, ours);
    const graph_t their_graph = capture(context, [&] { check(theirs(scratch.data(), bytes), "CUB"); });
    c.ours("gantry", queued(context.stream(), [&] { our_graph.replay(); }));
    c.peer("cub", queued(context.stream(), [&] { their_graph.replay(); }));
  } else {
    time_beside_cub(c, context, ours, theirs);
  }
  require(same_bytes(our_keys, their_keys, context) && same_bytes(our_values, their_values, context),
          "the order");
}

/// Every size on `usual` keys, and if `skewed`, some on every other distribution.
template <class Key, bool has_values = false>
void add_sorts(const std::string& type, distribution_t usual, bool skewed) {
  for (const auto& [name, distribution] : distributions) {
    for (const int count : {1'100, 4'001, 17'001, 70'001, 300'007, 1'050'001, 2'100'001, 4'200'001,
                            17'000'023, 134'000'009, 1'070'000'003}) {
      const bool is_sampled = count == 4'001 || count == 70'001 || count == 1'050'001 || count == 2'100'001 ||
                              count == 4'200'001 || count == 134'000'009;
      if (distribution != usual && !(skewed && is_sampled)) continue;
      if (count > 200'000'000 && (!std::is_integral_v<Key> || sizeof(Key) < 4)) continue;
      for (const bool in_graph : {false, true}) {
        if (in_graph && (distribution != usual || !skewed || count > 2'000'000)) continue;
        add_case("sort/" + type + "/" + name + (in_graph ? "-graph/" : "/") + std::to_string(count),
                 [=, keys = distribution](case_t& c) {
                   caching_context_t context;
                   time_sort<Key, has_values>(c, keys, count, in_graph, context);
                 });
      }
    }
  }
}

/// With the shared memory of a smaller card. CUB is not capped.
template <class Key, bool has_values = false>
void add_capped_sorts(const std::string& type) {
  for (const auto& [name, distribution] : distributions) {
    if (distribution != distribution_t::uniform && distribution != distribution_t::bell &&
        distribution != distribution_t::zipf && distribution != distribution_t::timestamps)
      continue;
    for (const int count : {4'001, 70'001, 1'050'001, 4'200'001, 17'000'023, 134'000'009}) {
      for (const int kibibytes : {64, 99}) {
        add_case("capped_sort/" + type + "/" + name + "/" + std::to_string(count) + "/" +
                     std::to_string(kibibytes) + "KiB",
                 [=, keys = distribution](case_t& c) {
                   modest_context_t context(kibibytes);
                   time_sort<Key, has_values>(c, keys, count, /*in_graph=*/false, context);
                 });
      }
    }
  }
}

const registrar_t cases([] {
  add_sorts<uint32_t>("u32", distribution_t::uniform, true);
  add_sorts<uint32_t, true>("u32-pairs", distribution_t::uniform, true);
  add_sorts<uint64_t>("u64", distribution_t::uniform, false);
  add_sorts<uint64_t, true>("u64-pairs", distribution_t::uniform, true);
  add_sorts<float>("f32", distribution_t::bell, false);
  add_sorts<double>("f64", distribution_t::bell, false);
  add_sorts<record_t>("16B-comparator", distribution_t::uniform, false);
  add_sorts<std::uint8_t>("u8", distribution_t::uniform, false);
  add_sorts<std::uint16_t>("u16", distribution_t::uniform, false);
  add_sorts<std::uint16_t, true>("u16-pairs", distribution_t::uniform, true);
  add_capped_sorts<uint32_t>("u32");
  add_capped_sorts<uint32_t, true>("u32-pairs");
  add_capped_sorts<uint64_t, true>("u64-pairs");
});

}  // namespace
}  // namespace gantry::bench
