#pragma once

// The top k of one segment, where k is too large for one block.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/top_k/slice_kernel.cuh>
#include <gantry/kernels/detail/top_k/winners.cuh>
#include <gantry/kernels/transform.cuh>

namespace gantry::detail {

template <class Input, class Selection>
struct store_key_t {
  Input input;
  typename Selection::key_t* keys;

  GANTRY_DEVICE void operator()(std::int64_t index) {
    if constexpr (check_items<Input, typename Selection::key_t>()) detail::write(keys, index, input(index));
  }
};

template <class Winners>
struct put_none_t {
  Winners winners;

  GANTRY_DEVICE void operator()(std::int64_t rank) { winners.put_none(0, rank); }
};

/// Queues nothing, and returns false, if `k` or the count is too large.
template <class Input, class Selection>
bool top_k_by_sampling(const Input& input, const Selection& call, context_t& context,
                       const tuning::sampling_t& sampling = tuned<tuning::sampling_t>) {
  using key_t = typename Selection::key_t;
  using keys_t = sampled_keys_t<key_t, typename Selection::compare_t>;
  using entry_t = typename keys_t::entry_t;
  using winners_t = decltype(call.winners);
  using slice_t = slice_job_t<keys_t, winners_t>;
  constexpr bool is_stored = std::is_same_v<Input, iterator_input_t<const key_t*>>;
  constexpr std::int64_t most_items = INT32_MAX - (1 << 20);

  const kernel_t kernel = kernel_for<slice_t>(context);
  const int capacity =
      clamp_to(kernel.max_shared_bytes() / slice_t::candidate_bytes, sampling.slice_capacity);
  if (capacity < std::max(sampling.nominees, sampling.splitter_samples) || call.count.bound() > most_items ||
      call.winners.k > std::int64_t{capacity} * sampling.most_k_per_capacity)
    return false;
  const auto count = static_cast<int>(call.count.bound());
  const auto k = static_cast<int>(call.winners.k);
  const int listed = sampling.list_capacity(count, k);
  const mem_t<key_t> stored(is_stored ? 0 : count, context);
  const mem_t<typename shortlist_t<entry_t>::head_t> head(listed > 0 ? 1 : 0, context);
  const mem_t<entry_t> entries(listed, context);

  keys_t keys{stored.data(), call.count, k, {call.compare}, sampling};
  if constexpr (is_stored) {
    keys.keys = input.items;
  } else {
    gantry::transform(store_key_t<Input, Selection>{input, stored.data()}, call.count, context);
  }
  // A comparator that is no order leaves gaps between the slices.
  if constexpr (!keys_t::order_t::is_radix)
    gantry::transform(put_none_t<winners_t>{call.winners}, k, context);
  if (listed > 0) {
    keys.list = {head.data(), entries.data(), listed};
    nominate_job_t<keys_t>{keys}.launch(context);
    threshold_job_t<keys_t>{keys}.launch(context);
    shortlist_job_t<keys_t>{keys}.launch(context);
  }
  slice_t job{keys, call.winners, sampling.slices(std::min(k, count), kernel.limits().sms), capacity};
  shape_t shape{.threads = fit_threads(kernel, slice_t::most_threads),
                .run = 1,
                .shared_bytes = capacity * slice_t::candidate_bytes};
  shape.cover(kernel, std::int64_t{job.slices} * shape.threads);
  launch_job(kernel, shape, job, context.stream(), /*follows_own=*/listed > 0);
  return true;
}

}  // namespace gantry::detail
