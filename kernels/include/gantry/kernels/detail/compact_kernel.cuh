#pragma once

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/tiles.cuh>

namespace gantry::detail {

template <class T, class Source, class Out, class Kept, class Predicate>
struct compact_job_t {
  static constexpr looking_back_t known{.tiles_known = true};

  Source source;
  count_t count;
  Out out;
  Kept kept;  // Not used where the tiles have a mailbox.
  Predicate predicate;
  tiles_t<T, std::int64_t> tiles{};
};

/// In place is safe: a tile writes only over itself and over earlier tiles, which had been read before they
/// posted their counts.
template <class T, class Source, class Out, class Kept, class Predicate>
__global__ GANTRY_TILE_BOUNDS(T) void compact_kernel(compact_job_t<T, Source, Out, Kept, Predicate> job) {
  constexpr bool callable = requires(T item) { static_cast<bool>(job.predicate(item)); };
  static_assert(callable, "gantry: the predicate must take an item and return whether to keep it");
  if constexpr (callable && check_items<Source, T>()) {
    auto engine = job.tiles.start();
    const std::int64_t count = await_count(job.count);
    const auto report = [&](std::int64_t kept) {
      job.tiles.mailbox != nullptr ? post_to_host(job.tiles.mailbox, kept, job.tiles.slots.epoch)
                                   : detail::write(job.kept, 0, kept);
    };
    if (count == 0 && blockIdx.x == 0 && threadIdx.x == 0) report(0);

    job.tiles.for_each(engine, job.source, 0, count, [&](warp_tile_t<T>& tile, std::int64_t first) {
      const bool is_last = tile.count() > 0 && first + tile.count() == count;
      tile.await();
      tile.keep_if(job.predicate);
      cuda::std::plus<> plus;
      partial_t<std::int64_t> before{0, true};
      engine.append_warp_prefix(before, {tile.count(), true}, plus);
      if (is_last && lane_id() == 0) report(*before + tile.count());
      if (tile.count() > 0) tile.store(job.out + *before);
    });
  }
}

}  // namespace gantry::detail
