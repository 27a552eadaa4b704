#pragma once

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/tiles.cuh>

namespace gantry::detail {

template <class T, class Init, class Source, class Out, class Total, class Op>
struct scan_job_t {
  static constexpr looking_back_t known{
      .tiles_known = true,
      .may_reread = std::is_same_v<Source, iterator_source_t<const T*>> && is_built_in<Op, T>};

  Source source;
  count_t count;
  Out out;
  Total total;  // May be a null pointer.
  Init init;    // A `T`, or `no_init_t`.
  Op op;
  tiles_t<T, T> tiles{};
};

/// What a scan starts from.
template <class T, class Init>
GANTRY_HOST_DEVICE partial_t<T> start_of(const Init& init) {
  partial_t<T> start;
  if constexpr (std::is_same_v<Init, T>) start.reset(init);
  return start;
}

/// Appends an item to a scan, and returns the scan's result for it.
template <class Init, class T, class Op>
GANTRY_HOST_DEVICE T scan_step(partial_t<T>& running, const T& item, Op& op) {
  const partial_t<T> before = running;
  running.append(op, item);
  return std::is_same_v<Init, T> ? *before : *running;
}

template <class T, class Init, class Source, class Out, class Total, class Op>
__global__ GANTRY_TILE_BOUNDS(T) void scan_kernel(scan_job_t<T, Init, Source, Out, Total, Op> job) {
  if constexpr (check_items<Source, T>() && check_operator<Op, T>()) {
    auto engine = job.tiles.start(decltype(job)::known.may_reread ? job.tiles.given_steps : steps_t::both);
    const std::int64_t count = await_count(job.count);
    if constexpr (std::is_same_v<Init, T>) {
      if (count == 0 && blockIdx.x == 0 && threadIdx.x == 0) write_total(job.total, job.init);
    }

    job.tiles.for_each(engine, job.source, 0, count, [&](warp_tile_t<T>& tile, std::int64_t first) {
      tile.await();
      partial_t<T> mine;
      tile.for_each([&](const T& item) { mine.append(job.op, item); });
      partial_t<T> running = start_of<T>(job.init);
      engine.append_prefix(running, mine, job.op);
      if (engine.steps() == steps_t::post) return;

      tile.update([&](const T& item) { return scan_step<Init>(running, item, job.op); });
      if (mine.present && first + lane_id() * job.tiles.run + tile.mine() == count)
        write_total(job.total, *running);
      if (tile.count() > 0) tile.store(job.out + first);
    });
  }
}

}  // namespace gantry::detail
