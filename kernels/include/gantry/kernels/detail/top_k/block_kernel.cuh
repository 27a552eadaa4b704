#pragma once

// The top k of longer segments, a block to each. Where those are too few to fill the card, stored keys are
// summarised first. Computed ones cannot be read twice, so a segment of two pieces' length or more is cut
// into pieces, each of which leaves its best k in a list, and a second launch selects among a segment's
// lists. The lists lie in the order of their pieces, so ties among them still go to the lower index.

#include <algorithm>
#include <cstdint>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/top_k/descent.cuh>
#include <gantry/kernels/detail/top_k/winners.cuh>

namespace gantry::detail {

/// Places within a block's stretch of keys, which is shorter than two of these, have 31 bits.
inline constexpr std::int64_t longest_piece = (1 << 30) - (1 << 20);

/// How the blocks of both launches divide their work.
template <class Key>
struct top_k_plan_t {
  int threads = 0;
  int limit = 0;  ///< Of the candidates.
  int prefetched = 0;
  std::int64_t shortest = 0;  ///< Shorter segments are not for these kernels.
  std::int64_t piece = longest_piece;
  /// The pieces of a segment that starts at item `i` have the lists from `i / piece` on, so no two segments
  /// share one, and nothing need be counted.
  std::int64_t lists = 0;
  std::int64_t stretches = 0;  ///< Of the segments that are not cut.
  summary_t<Key> summary{};
  Key* list_keys = nullptr;
  std::int64_t* list_indices = nullptr;  ///< After them, the segment that wrote each list, or -1.
};

template <class Input, class Selection>
struct top_k_block_job_t {
  using key_t = typename Selection::key_t;
  using order_t = entry_order_t<key_t, typename Selection::compare_t>;
  using selection_t = block_selection_t<order_t>;
  static constexpr bool fixed = is_fixed<typename Selection::offsets_t>;
  /// Bad offsets, or a comparator that is no order, can leave one of a segment's lists unwritten.
  static constexpr bool signs_lists = !fixed || !order_t::is_radix;
  /// Where several blocks share an SM, they have this many threads among them.
  static constexpr int most_threads = Input::packs && sizeof(key_t) <= 8 ? 768 : 512;
  static constexpr int fewest_blocks = 1;

  Input input;
  Selection call;
  top_k_plan_t<key_t> plan;
  bool joins = false;  ///< Whether this is the second launch, whose input is the lists' keys.

  GANTRY_DEVICE void run() {
    if constexpr (check_items<Input, key_t>()) {
      auto segments = call.segments();
      order_t order{call.compare};
      descent_t descent(input, plan.summary, order, k(), plan.limit, plan.prefetched);
      for (std::int64_t turn = blockIdx.x; turn < turns(); turn += gridDim.x) {
        // A turn is one piece, one row, or the segments of a stretch. They meet in one call, to compile it
        // once.
        task_t task;
        interval_t stretch;
        if (any_lane(joins || turn < plan.lists)) [[unlikely]] {
          task = take_list(segments, turn);
        } else if constexpr (fixed) {
          if (is_whole(segments, turn - plan.lists)) task = task_of_segment(segments, turn - plan.lists);
        } else {
          const stretch_t mine =
              segments.stretch(turn - plan.lists, ceil_div(segments.work(), plan.stretches));
          stretch = {mine.first_segment, mine.segments};
        }
        __syncthreads();  // It tells the compiler that warps are whole, which frees registers.
        while (any_lane(task.segment >= 0) || (!fixed && any_lane(take_whole(segments, stretch, task)))) {
          const int count = descent.select(detail::shuffle(task.first, 0), detail::shuffle(task.size, 0));
          deliver(task, descent.best(), count);
          if constexpr (fixed) break;
          task.segment = -1;
        }
      }
    }
  }

  __host__ __device__ std::int64_t turns() const {
    if (!joins) return plan.lists + plan.stretches;
    return fixed ? call.segmentation.segments.bound() : plan.lists;
  }

  void launch(const kernel_t& kernel, context_t& context) {
    shape_t shape{.threads = plan.threads,
                  .run = 1,
                  .shared_bytes = selection_t::shared_bytes(plan.threads, plan.limit)};
    shape.cover(kernel, turns() * plan.threads);
    launch_job(kernel, shape, *this, context.stream(),
               /*follows_own=*/joins || plan.summary.groups != nullptr);
  }

 private:
  struct task_t {
    std::int64_t segment = -1;  // None.
    std::int64_t first = 0;
    int size = 0;
    std::int64_t list = -1;  // Where a piece's result goes.
    std::int64_t start = 0;  // A piece's first item, counted from its segment's.
  };

  GANTRY_DEVICE int k() const { return static_cast<int>(call.winners.k); }

  template <class Segments>
  GANTRY_DEVICE task_t task_of_list(Segments& segments, std::int64_t turn) const {
    // The segment that owns a list holds the last item of that list's `piece` items.
    const std::int64_t segment = fixed && joins ? turn : segments.first_reaching((turn + 1) * plan.piece);
    if (segment >= segments.count()) return {};
    const interval_t items = segments.interval(segment);
    const std::int64_t pieces = items.size / plan.piece;
    const std::int64_t first_list = items.first / plan.piece;
    const std::int64_t nth = fixed && joins ? 0 : turn - first_list;
    if (pieces < 2 || items.size < plan.shortest || nth < 0 || nth >= (joins ? 1 : pieces)) return {};
    if (joins) return {segment, first_list * k(), static_cast<int>(pieces * k())};
    const std::int64_t start = (nth * items.size / pieces) & -warp_size;
    const std::int64_t end = nth + 1 < pieces ? ((nth + 1) * items.size / pieces) & -warp_size : items.size;
    return {segment, items.first + start, static_cast<int>(end - start), turn, start};
  }

  GANTRY_DEVICE std::int64_t& writer_of(std::int64_t list) const {
    return plan.list_indices[plan.lists * k() + list];
  }

  GANTRY_DEVICE void sign(std::int64_t list, std::int64_t segment) const {
    if (signs_lists && threadIdx.x == 0) writer_of(list) = segment;
  }

  /// Whether all the lists that a task would join are its segment's. The whole block calls it.
  GANTRY_DEVICE bool has_its_lists(const task_t& task) const {
    if constexpr (!signs_lists) return true;
    bool is_foreign = false;
    for (int nth = static_cast<int>(threadIdx.x); nth < task.size / k(); nth += static_cast<int>(blockDim.x))
      is_foreign |= writer_of(task.first / k() + nth) != task.segment;
    return __syncthreads_or(static_cast<int>(is_foreign)) == 0;
  }

  /// A list is nobody's until a piece delivers to it, and a join that lacks one of its lists selects nothing.
  template <class Segments>
  GANTRY_DEVICE task_t take_list(Segments& segments, std::int64_t turn) const {
    task_t task = task_of_list(segments, turn);
    if (joins && !has_its_lists(task)) task.size = 0;
    if (!joins) sign(turn, -1);
    return task;
  }

  /// Whether a segment is a block's to do whole.
  template <class Segments>
  GANTRY_DEVICE bool is_whole(Segments& segments, std::int64_t segment) const {
    if (segment >= segments.count()) return false;
    const std::int64_t size = segments.interval(segment).size;
    return size >= plan.shortest && size < 2 * plan.piece;
  }

  template <class Segments>
  GANTRY_DEVICE static task_t task_of_segment(Segments& segments, std::int64_t segment) {
    const interval_t items = segments.interval(segment);
    return {segment, items.first, static_cast<int>(items.size)};
  }

  /// Takes segments off the front of `stretch`, up to and with the first that is whole.
  template <class Segments>
  GANTRY_DEVICE bool take_whole(Segments& segments, interval_t& stretch, task_t& task) const {
    const auto has_whole = [&](int nth) {
      return nth < stretch.size && is_whole(segments, stretch.first + nth);
    };
    const auto drop = [&](int count) { stretch = {stretch.first + count, stretch.size - count}; };
    while (stretch.size > 0) {
      const int skipped = leading_lanes(!has_whole(lane_id()));
      drop(skipped);
      if (skipped < warp_size) {
        task = task_of_segment(segments, stretch.first);
        drop(1);
        return true;
      }
      while (stretch.size > 0 && __syncthreads_or(has_whole(static_cast<int>(threadIdx.x))) == 0)
        drop(static_cast<int>(blockDim.x));
    }
    return false;
  }

  GANTRY_DEVICE void deliver(const task_t& task, const typename order_t::entry_t* best, int count) {
    if (task.list >= 0 && count > 0) sign(task.list, task.segment);
#pragma unroll 1
    for (int rank = static_cast<int>(threadIdx.x); rank < k(); rank += static_cast<int>(blockDim.x)) {
      // Only a comparator that is no order leaves a piece short of winners.
      if (rank >= count && (task.list < 0 || count == 0)) {
        if (task.list < 0) call.winners.put_none(task.segment, rank);
        continue;
      }
      const key_t key = order_t::key_of(best[min(rank, count - 1)]);
      const int place = order_t::place_of(best[min(rank, count - 1)]);
      if (task.list >= 0) {
        detail::write(plan.list_keys, task.list * k() + rank, key);
        plan.list_indices[task.list * k() + rank] = task.start + place;
      } else {
        call.winners.put(task.segment, rank, key, joins ? plan.list_indices[task.first + place] : place);
      }
    }
    __syncwarp();
  }
};

/// Selects in the segments of at least `shortest` items.
template <class Input, class Selection>
class top_k_in_blocks_t {
  using key_t = typename Selection::key_t;
  using stored_t = iterator_input_t<const key_t*>;
  using job_t = top_k_block_job_t<Input, Selection>;
  using join_t = top_k_block_job_t<stored_t, Selection>;
  using selection_t = typename job_t::selection_t;

 public:
  /// Plans and allocates, but queues nothing.
  top_k_in_blocks_t(const Selection& call, std::int64_t shortest, context_t& context)
      : call_(call), context_(context), kernel_(kernel_for<job_t>(context)) {
    const auto& tuning = tuned<tuning::top_k_t>;
    const bool streams =
        job_t::fixed && segments() >= tuning.segments_per_sm_to_stream * kernel_.limits().sms;
    const bool must_cut = call.longest() >= 2 * longest_piece;
    const bool descends =
        std::is_same_v<Input, stored_t> && !streams && !must_cut &&
        mean() >= std::max(tuning.least_summarised_tiles * tuning::top_k_threads * selection_t::run,
                           tuning.least_summarised_per_k * k());
    const auto bytes = [&](int threads) {
      return selection_t::shared_bytes(threads, tuning::top_k_candidates(k(), threads));
    };
    int wanted = tuning::top_k_threads;
    if (descends) wanted = tuning::top_k_descent_threads(mean(), k());
    if (streams && !must_cut) wanted = tuning::top_k_row_threads(kernel_.limits(), segments(), k());
    auto threads = static_cast<int>(std::bit_floor(1U * fit_threads(kernel_, wanted)));
    while (threads >= warp_size && bytes(threads) > kernel_.max_shared_bytes()) threads /= 2;
    if (threads < warp_size) return;
    plan_ = {.threads = threads,
             .limit = tuning::top_k_candidates(k(), threads),
             .prefetched = tuning.prefetched_tiles,
             .shortest = shortest};
    // Ragged pieces differ in length, and two waves even that out.
    const int blocks = kernel_.resident_blocks(threads, bytes(threads)) * (job_t::fixed ? 1 : 2);
    if (descends) {
      summarise();
    } else if (!streams || must_cut) {
      cut(blocks);
    }
    if constexpr (job_t::fixed) {
      plan_.stretches = plan_.lists > 0 && call_.is_uniform() ? 0 : segments();
    } else {
      plan_.stretches = std::max<std::int64_t>(std::min<std::int64_t>(2 * segments(), blocks),
                                               ceil_div(work_of(items(), segments()), stretch_t::most_work));
    }
  }

  /// Whether the context has the shared memory for this `k`.
  bool fits() const { return plan_.threads > 0; }

  void launch(const Input& input) const {
    if constexpr (std::is_same_v<Input, stored_t>) {
      if (plan_.summary.groups != nullptr)
        summarise_job_t<Selection>{input, call_, plan_.summary}.launch(context_);
    }
    job_t{input, call_, plan_}.launch(kernel_, context_);
    if (plan_.lists > 0)
      join_t{{keys_.data()}, call_, plan_, true}.launch(kernel_for<join_t>(context_), context_);
  }

 private:
  int k() const { return static_cast<int>(call_.winners.k); }
  int tile_items() const { return selection_t::run * plan_.threads; }
  std::int64_t segments() const { return call_.segmentation.segments.bound(); }
  std::int64_t items() const {
    return job_t::fixed ? std::min(call_.count.bound(), segments() * call_.longest()) : call_.count.bound();
  }
  std::int64_t mean() const { return items() / segments(); }

  void summarise() {
    const tuning::fan_t fan = tuning::top_k_fan(mean(), tile_items(), selection_t::run);
    const std::int64_t groups = call_.count.bound() >> fan.log_group;
    const bool has_spans = call_.longest() >> fan.log_group > tile_items();
    keys_ = mem_t<key_t>(groups + (has_spans ? call_.count.bound() >> fan.log_span : 0), context_);
    plan_.summary = {keys_.data(), has_spans ? keys_.data() + groups : nullptr, fan};
  }

  void cut(int blocks) {
    plan_.piece =
        std::min(tuning::top_k_piece(items(), call_.longest(), k(), tile_items(), blocks), longest_piece);
    plan_.lists = call_.longest() >= 2 * plan_.piece ? items() / plan_.piece : 0;
    keys_ = mem_t<key_t>(plan_.lists * k(), context_);
    indices_ = mem_t<std::int64_t>(plan_.lists * (k() + 1), context_);
    plan_.list_keys = keys_.data();
    plan_.list_indices = indices_.data();
  }

  const Selection& call_;
  context_t& context_;
  kernel_t kernel_;
  top_k_plan_t<key_t> plan_;
  mem_t<key_t> keys_;  // Of the summary, or of the lists.
  mem_t<std::int64_t> indices_;
};

}  // namespace gantry::detail
