#pragma once

// Picks the way to the top k: groups of lanes for short segments, blocks for longer ones, a sample for a
// large k of one segment, and a sort for all else.

#include <algorithm>
#include <cstdint>
#include <vector>

#include <gantry/kernels/detail/top_k/block_kernel.cuh>
#include <gantry/kernels/detail/top_k/by_sampling.cuh>
#include <gantry/kernels/detail/top_k/by_sorting.cuh>
#include <gantry/kernels/detail/top_k/group_kernel.cuh>

namespace gantry::detail {

/// `flat` says that all items are one segment.
template <bool flat, class Input, class Selection>
struct top_k_job_t {
  using key_t = typename Selection::key_t;
  static constexpr bool runs_on_host = Input::on_host && Selection::offsets_t::on_host &&
                                       host_can_convert<typename Input::item_t, key_t> &&
                                       host_can_call<typename Selection::compare_t, key_t, key_t> &&
                                       host_can_write<decltype(Selection::winners.values), key_t> &&
                                       host_can_write<decltype(Selection::winners.indices), std::int64_t>;

  Input input;
  Selection call;

  void on_gpu(context_t& context) {
    if (call.winners.k == 0 || call.segmentation.segments.bound() == 0) return;
    if constexpr (sizeof(key_t) <= tuning::widest_selected_key) {
      if (select(context)) return;
      if constexpr (flat) {
        if (top_k_by_sampling(input, call, context)) return;
      }
    }
    if constexpr (flat) {
      top_k_by_sorting(input, call, context);
    } else {
      top_k_by_sorting_segments(input, call, context);
    }
  }

  /// A heap of the best so far, with the worst of them on top.
  void on_host() {
    struct entry_t {
      bytes_for_t<key_t> key;
      std::int64_t index;
    };
    const auto before = [&](const entry_t& a, const entry_t& b) {
      auto x = recast<key_t>(a.key);
      auto y = recast<key_t>(b.key);
      return a.index < b.index ? !call.compare(y, x) : static_cast<bool>(call.compare(x, y));
    };
    const std::int64_t k = call.winners.k;
    if (k == 0) return;
    std::vector<entry_t> heap;
    call.segments().for_each([&](std::int64_t segment, std::int64_t first, std::int64_t last) {
      heap.clear();
      for (std::int64_t i = first; i < last; ++i) {
        const entry_t entry{recast<bytes_for_t<key_t>>(detail::convert<key_t>(input(i))), i - first};
        if (std::ssize(heap) == k) {
          if (!before(entry, heap.front())) continue;
          std::pop_heap(heap.begin(), heap.end(), before);
          heap.pop_back();
        }
        heap.push_back(entry);
        std::push_heap(heap.begin(), heap.end(), before);
      }
      std::sort_heap(heap.begin(), heap.end(), before);
      std::int64_t rank = 0;
      for (const entry_t& entry : heap)
        call.winners.put(segment, rank++, recast<key_t>(entry.key), entry.index);
      for (; rank < k; ++rank) call.winners.put_none(segment, rank);
    });
  }

 private:
  /// Queues nothing, and returns false, if `k` is too large.
  bool select(context_t& context) {
    const auto& tuning = tuned<tuning::top_k_t>;
    const std::int64_t k = call.winners.k;
    constexpr bool is_stored = std::is_pointer_v<decltype(pointer_of(input))>;
    const int most_flat_k = is_stored ? tuning.most_summarised_k : tuning.most_computed_k;
    if (k > (flat ? most_flat_k : tuning.most_block_k)) return false;
    tuning::groups_t groups;
    if constexpr (!flat) {
      groups =
          tuning::top_k_groups(context.limits(), call.count.bound(), call.segmentation.segments.bound(), k,
                               !is_fixed<typename Selection::offsets_t>, tuning::top_k_run(sizeof(key_t)));
    }
    if (call.longest() > groups.longest) {
      if (call.is_uniform()) groups = {};
      const top_k_in_blocks_t<Input, Selection> blocks(call, groups.longest + 1, context);
      if (!blocks.fits()) return false;
      blocks.launch(input);
    }
    if constexpr (!flat) {
      if (groups.longest >= 0) top_k_group_job_t<Input, Selection>{input, call, groups}.launch(context);
    }
    return true;
  }
};

}  // namespace gantry::detail
