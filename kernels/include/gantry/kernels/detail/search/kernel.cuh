#pragma once

// Finds each needle's place among sorted keys. A warp works through a stretch of the needles, a group at a
// time. While they ascend, it gallops on from the last place to a window that holds the next group, and
// searches only there. A window counts only if it holds, so the needles may come in any order: any other
// group goes down a tree if one was built, and otherwise searches all the keys.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/host/loops.cuh>
#include <gantry/kernels/detail/search/bounds.cuh>
#include <gantry/kernels/detail/search/tree.cuh>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/neighbours.cuh>

namespace gantry::detail {

template <class Needles>
inline constexpr int group_needles = warp_size * tuning::needles_in_step(Needles::item_bytes);

/// Asks L2 for an item that will soon be read, if the input is in memory and has one there.
template <class Input>
GANTRY_DEVICE void prefetch_item(const Input& input, std::int64_t index, std::int64_t count) {
  if constexpr (reads_memory<Input>) {
    if (index < count) prefetch_line(input.items + index);
  }
}

/// The `Sink` gets `put(index, needle, place, key_count)` for each needle. If it `sums`, it also gets
/// `put_sum(group, sum)` of what those calls return, and `put_groups(groups)` once, and its `put_few` may
/// stand in for a lane's calls in a whole group.
template <bool lower, class Needles, class Keys, class Compare, class Sink>
struct search_job_t {
  using needle_t = typename Needles::item_t;
  using key_t = typename Keys::item_t;
  static constexpr int U = tuning::needles_in_step(sizeof(needle_t));
  static constexpr int group = group_needles<Needles>;
  static constexpr bool suits_tree = reads_memory<Keys> && Keys::packs && U > 1;
  static constexpr bool runs_on_host =
      Needles::on_host && Keys::on_host && Sink::runs_on_host && host_can_call<Compare, key_t, needle_t>;
  static constexpr int most_threads = suits_tree ? tuning::tree_search_threads : tuning::search_threads;
  static constexpr int fewest_blocks = 1;

  Needles needles;
  count_t needle_count;
  Keys keys;
  count_t key_count;
  before_bound_t<lower, Compare> before;
  Sink sink;
  tree_room_t<std::conditional_t<suits_tree, key_t, char>> room{};

  GANTRY_DEVICE void run() {
    const std::int64_t among = key_count.read();
    if constexpr (suits_tree) {
      const bool has_tree = room.bytes != nullptr && room.built();
      if (has_tree) search_tree_t<key_t>(room, keys.items, among).load_top();
      find_stretch(among, [&](const group_t& wanted, places_t& places) {
        if (!has_tree) return bisect(0, among, wanted, places);
        search_tree_t<key_t>(room, keys.items, among).find(wanted, places, before);
      });
    } else {
      find_stretch(among, [&](const group_t& wanted, places_t& places) { bisect(0, among, wanted, places); });
    }
  }

  void on_gpu(context_t& context) {
    if (needle_count.bound() == 0 && !Sink::sums) return;
    const kernel_t kernel = kernel_for<search_job_t>(context);
    const mem_t<char> scratch = build_tree(kernel, context);
    launch_job(kernel, tuning::search(kernel, needle_count.bound(), U, room.shared_bytes()), *this,
               context.stream(), /*follows_own=*/room.bytes != nullptr);
  }

  void on_host() {
    const std::int64_t wanted = needle_count.read();
    const std::int64_t among = key_count.read();
    if constexpr (Sink::sums) sink.put_groups(ceil_div(wanted, group));
    static_assert(host::chunk_items % group == 0);
    host::for_each_range(wanted, [job = *this, among](std::int64_t first, std::int64_t last, int) mutable {
      for (; first < last; first += group) job.find_on_host(first, std::min(first + group, last), among);
    });
  }

 private:
  using target_t = decltype(before.target(std::declval<needle_t>()));
  using needles_t = raw_t<needle_t>[U];
  using group_t = raw_t<target_t>[U];
  using places_t = std::int64_t[U];
  /// Keeps places within a window 32-bit.
  static constexpr int longest_stride = 1 << 22;

  mem_t<char> build_tree([[maybe_unused]] const kernel_t& search, [[maybe_unused]] context_t& context) {
    if constexpr (suits_tree) {
      if (misalignment(keys.items, sizeof(key_t)) != 0) return {};
      room.top_levels = tuning::tree_top_levels(search, needle_count, key_count, sizeof(key_t));
      if (room.top_levels == 0) return {};
      mem_t<char> scratch(room.bytes_for(key_count.bound()), context);
      room.bytes = scratch.data();
      room.copied_levels = tuning::tree_copied_levels(search, needle_count.bound(), room.top_bytes(),
                                                      room.copies * sizeof(key_t));
      build_tree_job_t<Needles, key_t, Compare> job{
          needles, needle_count, keys.items, key_count, before.compare, room, tuned<tuning::search_t>};
      const kernel_t kernel = kernel_for<decltype(job)>(context);
      launch_job(kernel, tuning::build_tree(kernel, key_count.bound() / room.node_keys), job,
                 context.stream());
      return scratch;
    } else {
      return {};
    }
  }

  template <class FindAnywhere>
  GANTRY_DEVICE void find_stretch(std::int64_t among, FindAnywhere find_anywhere) {
    const std::int64_t count = needle_count.read();
    const std::int64_t groups = ceil_div(count, group);
    if constexpr (Sink::sums) {
      if (blockIdx.x == 0 && threadIdx.x == 0) sink.put_groups(groups);
    }
    // Blocks get equal shares first, so that any idle warps are spread over the SMs.
    const std::int64_t share = ceil_div(groups, gridDim.x);
    const std::int64_t stretch = ceil_div(share, block_warps());
    const std::int64_t begin = (blockIdx.x * share + warp_id() * stretch) * group;
    const std::int64_t end = min(min(count, (blockIdx.x + 1) * share * group), begin + stretch * group);
    std::int64_t low = 0;
    int stride = 0;  // Between the probes of a gallop, or 0 if the last group did not ascend.
    for (std::int64_t first = begin; first < end; first += group) {
      const auto size = static_cast<int>(min(end - first, std::int64_t{group}));
      auto from = as_base(needles.items + first);
      needles_t read;
      group_t wanted;
#pragma unroll
      for (int u = 0; u < U; ++u) {
        read[u].set(from[min(u * warp_size + lane_id(), size - 1)]);
        wanted[u].set(before.target(read[u].value));
      }
      prefetch_item(needles, first + group + lane_id() * U, end);

      places_t places;
      bool ascends = stride > 0 && (find_close_by(low, stride, among, wanted, places) ||
                                    find_in_window(low, stride, among, wanted, places));
      if (!ascends) {
        find_anywhere(wanted, places);
        ascends = __all_sync(all_lanes, detail::shuffle(places[0], max(lane_id() - 1, 0)) <= places[0]) != 0;
        low = detail::shuffle(places[0], 0);
      }
      const std::int64_t last = detail::shuffle(places[U - 1], warp_size - 1);
      // The probes reach half as far again as this group did.
      stride = ascends ? clamp_to(last - low, longest_stride) * 3 / (2 * warp_size) + 1 : 0;
      low = last;
      put_group(first, size, read, places, among);
    }
  }

  /// Where keys lie about as close as needles do, the next 256 most likely hold the group. Each lane reads
  /// one of them, and the search goes through those by shuffles.
  GANTRY_DEVICE bool find_close_by(std::int64_t low, int stride, std::int64_t among, const group_t& wanted,
                                   places_t& places) {
    constexpr int step = 8;
    constexpr int length = step * warp_size;
    if (sizeof(key_t) > 8 || stride > step + 1 || low == 0 || low + length > among) return false;
    auto window = as_base(keys.items + low);
    // A plain search is bound by memory, and only loses by this.
    if constexpr (Sink::sums) prefetch_item(keys, low + length + lane_id() * step, among);
    const key_t edge = window[-1];
    const key_t probe = window[lane_id() * step + step - 1];
    unsigned passed[U] = {};
#pragma unroll
    for (unsigned half = warp_size / 2; half > 0; half /= 2) {
#pragma unroll
      for (int u = 0; u < U; ++u)
        if (before(detail::shuffle(probe, passed[u] + half - 1), wanted[u].value)) passed[u] += half;
    }
#pragma unroll
    for (int u = 0; u < U; ++u) passed[u] *= step;
#pragma unroll
    for (unsigned half = step / 2; half > 0; half /= 2) {
#pragma unroll
      for (int u = 0; u < U; ++u)
        if (before(key_t((window + passed[u])[half - 1]), wanted[u].value)) passed[u] += half;
    }
    bool holds = true;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      holds &= before(edge, wanted[u].value) && passed[u] < length - 1;
      places[u] = low + passed[u];
    }
    return __all_sync(all_lanes, static_cast<int>(holds)) != 0;
  }

  GANTRY_DEVICE bool find_in_window(std::int64_t low, int stride, std::int64_t among, const group_t& wanted,
                                    places_t& places) {
    const target_t last = detail::shuffle(wanted[U - 1].value, warp_size - 1);
    int passed = 0;
    for (;; stride *= 8) {
      if (stride > longest_stride) return false;
      const std::int64_t probe = low + ((lane_id() + 1) * stride - 1);
      // Only keys that lie this close together are all read.
      if (stride * sizeof(key_t) <= tuning::node_bytes)
        prefetch_item(keys, probe + warp_size * stride, among);
      passed = leading_lanes(probe < among && before(keys(probe), last));
      if (passed < warp_size) break;
    }
    const int length = clamp_to(among - low, (passed + 1) * stride - 1);

    bool holds = true;
    const auto check_edge = [&](std::int64_t index, bool lies_before) {
      const key_t key = keys(index);
#pragma unroll
      for (int u = 0; u < U; ++u) holds &= before(key, wanted[u].value) == lies_before;
    };
    if (low > 0) check_edge(low - 1, true);
    if (low + length < among) check_edge(low + length, false);
    if (__all_sync(all_lanes, static_cast<int>(holds)) == 0) return false;
    bisect(low, length, wanted, places);
    return true;
  }

  /// A binary search without branches among `length` keys from `low` on, for all of a lane's needles in step.
  template <class Index>
  GANTRY_DEVICE void bisect(std::int64_t low, Index length, const group_t& wanted, places_t& places) {
    Index passed[U] = {};
#pragma unroll 1
    for (Index open = length + 1; open > 1; open -= open >> 1) {
      const Index half = open >> 1;
      auto middle = as_base(keys.items + (low + half - 1));
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const key_t key = middle[passed[u]];
        if (before(key, wanted[u].value)) passed[u] += half;
      }
    }
#pragma unroll
    for (int u = 0; u < U; ++u) places[u] = low + passed[u];
  }

  GANTRY_DEVICE void put_group(std::int64_t first, int size, const needles_t& read, const places_t& places,
                               std::int64_t among) {
    std::int64_t sum = -1;
    const std::int64_t mine = first + lane_id();
    if constexpr (Sink::sums) {
      if (size == group) sum = sink.put_few(mine, read, places, among);
    }
    if (sum < 0) {
      sum = 0;
      const int left = size - lane_id();
#pragma unroll
      for (int u = 0; u < U; ++u)
        if (u * warp_size < left) sum += sink.put(mine + u * warp_size, read[u].value, places[u], among);
    }
    if constexpr (Sink::sums) {
      const bool small = __all_sync(all_lanes, static_cast<int>(sum < INT32_MAX / warp_size)) != 0;
      sum = small ? warp_fold<warp_fold_t::sum>(static_cast<int>(sum)) : warp_running_sum(sum);
      if (lane_id() == warp_size - 1) sink.put_sum(first / group, sum);
    }
  }

  /// Each edge of the window from `low` to `high` counts only if it holds.
  GANTRY_HOST_DEVICE std::int64_t find_one(const needle_t& needle, std::int64_t low, std::int64_t high,
                                           std::int64_t among) {
    const target_t target = before.target(needle);
    const auto lies_before = [&](std::int64_t k) { return before(keys(k), target); };
    return partition_index(low > 0 && lies_before(low - 1) ? low : 0,
                           high < among && !lies_before(high) ? high : among, lies_before);
  }

  /// The places of a group's first and last needles are the window for the others.
  void find_on_host(std::int64_t first, std::int64_t last, std::int64_t among) {
    const std::int64_t low = find_one(needles(first), 0, among, among);
    const std::int64_t high = find_one(needles(last - 1), 0, among, among);
    [[maybe_unused]] std::int64_t sum = 0;
    for (std::int64_t i = first; i < last; ++i) {
      const needle_t needle = needles(i);
      sum += sink.put(i, needle, find_one(needle, low, high, among), among);
    }
    if constexpr (Sink::sums) sink.put_sum(first / group, sum);
  }
};

}  // namespace gantry::detail
