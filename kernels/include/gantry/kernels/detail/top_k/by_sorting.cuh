#pragma once

// The top k where k is too large for a block, or the keys are too wide for registers.

#include <cstdint>
#include <type_traits>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/compact.cuh>
#include <gantry/kernels/detail/segmented/rows_kernel.cuh>
#include <gantry/kernels/detail/top_k/tuning.hpp>
#include <gantry/kernels/detail/top_k/winners.cuh>
#include <gantry/kernels/load_balance.cuh>
#include <gantry/kernels/segmented_sort.cuh>
#include <gantry/kernels/sort.cuh>
#include <gantry/kernels/transform.cuh>

namespace gantry::detail {

/// Keys and their indices, on their way through a sort. The indices are as narrow as the call's output says
/// that they can be.
template <class Selection>
struct indexed_keys_t {
  using key_t = typename Selection::key_t;
  static constexpr int out_bytes = bytes_of<stored_by_t<decltype(Selection::winners.indices)>>;
  using index_t = std::conditional_t<(out_bytes > 0 && out_bytes <= 4), std::uint32_t, std::uint64_t>;

  key_t* keys;
  index_t* indices;
};

template <class Selection>
class indexed_mem_t {
 public:
  using view_t = indexed_keys_t<Selection>;

  indexed_mem_t(std::int64_t count, context_t& context) : keys_(count, context), indices_(count, context) {}
  view_t view() const { return {keys_.data(), indices_.data()}; }

 private:
  mem_t<typename view_t::key_t> keys_;
  mem_t<typename view_t::index_t> indices_;
};

template <class Input, class Selection>
struct take_key_t {
  Input input;
  indexed_keys_t<Selection> to;

  GANTRY_DEVICE void operator()(std::int64_t index, std::int64_t /*segment*/, std::int64_t rank) {
    if constexpr (check_items<Input, typename Selection::key_t>()) {
      detail::write(to.keys, index, input(index));
      to.indices[index] = rank;
    }
  }
  GANTRY_DEVICE void operator()(std::int64_t index) { (*this)(index, 0, index); }
};

/// Fills one place of the outputs from sorted segments.
template <class Selection>
struct put_sorted_t {
  Selection call;
  indexed_keys_t<Selection> sorted;

  GANTRY_DEVICE void operator()(std::int64_t place) {
    const std::int64_t segment = place / call.winners.k;
    const std::int64_t rank = place - segment * call.winners.k;
    auto segments = call.segments();
    if (segment >= segments.count()) return;
    const interval_t items = segments.interval(segment);
    if (rank >= items.size) return call.winners.put_none(segment, rank);
    call.winners.put(segment, rank, sorted.keys[items.first + rank], sorted.indices[items.first + rank]);
  }
};

template <class Input, class Selection>
void top_k_by_sorting_segments(const Input& input, const Selection& call, context_t& context) {
  const indexed_mem_t<Selection> mem(call.count.bound(), context);
  const auto all = mem.view();
  load_balance("top_k", take_key_t<Input, Selection>{input, all}, call.count, call.segmentation, 0, context);
  using key_t = typename Selection::key_t;
  const rows_t rows{reinterpret_cast<moved_key_t<key_t>*>(all.keys), all.indices};
  sort_segments_on_device(rows, call.count, call.segmentation, rows, moved_ordering<key_t>(call.compare),
                          context);
  gantry::transform(put_sorted_t<Selection>{call, all}, call.segmentation.segments.bound() * call.winners.k,
                    context);
}

/// The earlier of two keys, unless the later goes before it.
template <class Compare>
struct better_key_t {
  Compare compare;

  template <class Key>
  GANTRY_DEVICE Key operator()(Key a, Key b) {
    return compare(b, a) ? b : a;
  }
};

/// Whether a group's best key is among the first `k` of those that were sorted.
template <class Selection>
struct group_wins_t {
  Selection call;
  const typename Selection::key_t* bests;
  indexed_keys_t<Selection> sorted;

  GANTRY_DEVICE bool operator()(std::int64_t group) {
    auto key = bests[group];
    auto bar = sorted.keys[call.winners.k - 1];
    return group <= static_cast<std::int64_t>(sorted.indices[call.winners.k - 1]) ? !call.compare(bar, key)
                                                                                  : call.compare(key, bar);
  }
};

/// Takes the keys of the `k` chosen groups, and then the few after the last group.
template <class Selection>
struct take_groups_t {
  const typename Selection::key_t* keys;
  const std::int64_t* chosen;
  std::int64_t k;
  std::int64_t groups;
  int log_length;
  indexed_keys_t<Selection> to;

  GANTRY_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t nth = i >> log_length;
    // Only a comparator that is no order leaves a place of `chosen` unwritten.
    const std::int64_t group = nth < k ? clamp(chosen[nth], 0, groups - 1) : groups;
    const std::int64_t index = i + (group - nth) * (1 << log_length);
    detail::write(to.keys, i, keys[index]);
    to.indices[i] = index;
  }
};

/// The best k keys lie in the k groups of neighbours whose own best keys are the best. So two short sorts, of
/// the groups' bests and of those k groups, do for one long one, whatever the keys are. Queues nothing, and
/// returns false, if the context has no room for it.
template <class Selection>
bool top_k_by_sorting_groups(const typename Selection::key_t* keys, const Selection& call, int log_length,
                             context_t& context) {
  using key_t = typename Selection::key_t;
  using keys_t = iterator_input_t<const key_t*>;
  const std::int64_t k = call.winners.k;
  const std::int64_t groups = call.count.bound() >> log_length;
  const std::int64_t taken = call.count.bound() - ((groups - k) << log_length);
  const mem_t<key_t> bests(groups, context);
  const mem_t<std::int64_t> chosen(groups + 1, context);
  const indexed_mem_t<Selection> mem(std::max(groups, taken), context);
  const auto sorted = mem.view();
  const auto sort = [&](std::int64_t count) {
    gantry::sort_pairs(sorted.keys, sorted.indices, count, sorted.keys, sorted.indices, call.compare,
                       context);
  };

  reduce_rows_job_t<key_t, no_init_t, keys_t, key_t*, better_key_t<typename Selection::compare_t>> find_bests{
      {keys}, call.count, {{1 << log_length}, groups}, bests.data(), {}, {call.compare}};
  if (!find_bests.launch(context)) return false;
  gantry::transform(take_key_t<keys_t, Selection>{{bests.data()}, sorted}, groups, context);
  sort(groups);
  gantry::transform_compact(index_itself_t{}, groups, chosen.data(),
                            group_wins_t<Selection>{call, bests.data(), sorted}, chosen.data() + groups,
                            context);
  gantry::transform(take_groups_t<Selection>{keys, chosen.data(), k, groups, log_length, sorted}, taken,
                    context);
  sort(taken);
  gantry::transform(put_sorted_t<Selection>{call, sorted}, k, context);
  return true;
}

/// For a call whose items are all one segment.
template <class Input, class Selection>
void top_k_by_sorting(const Input& input, const Selection& call, context_t& context) {
  using key_t = typename Selection::key_t;
  const std::int64_t count = call.count.bound();
  // A count on the device may leave fewer than `k` groups.
  const int log_length = call.count.place() == nullptr ? tuning::top_k_log_group(count, call.winners.k) : 0;
  constexpr bool has_groups = sizeof(key_t) <= tuning::widest_selected_key;
  constexpr bool is_stored = std::is_pointer_v<decltype(pointer_of(input))>;
  if constexpr (has_groups && is_stored) {
    if (log_length > 0 && top_k_by_sorting_groups(input.items, call, log_length, context)) return;
  }
  const indexed_mem_t<Selection> mem(count, context);
  const auto all = mem.view();
  gantry::transform(take_key_t<Input, Selection>{input, all}, call.count, context);
  if constexpr (has_groups && !is_stored) {
    if (log_length > 0 && top_k_by_sorting_groups(all.keys, call, log_length, context)) return;
  }
  gantry::sort_pairs(all.keys, all.indices, call.count, all.keys, all.indices, call.compare, context);
  gantry::transform(put_sorted_t<Selection>{call, all}, call.winners.k, context);
}

}  // namespace gantry::detail
