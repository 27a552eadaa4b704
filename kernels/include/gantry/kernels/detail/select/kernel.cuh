#pragma once

// Stream compaction: each warp closes up what it keeps, and the look-back says where that goes. In place is
// safe: a tile writes only over itself and over earlier tiles, which had been read before they posted their
// counts.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/select/keep_if.cuh>

namespace gantry::detail {

template <class T, class Input, class Out, class Kept, class Predicate>
struct compact_job_t : tile_engine_t<std::int64_t, T> {
  static constexpr bool runs_on_host = Input::on_host && host_can_call<Predicate, T> &&
                                       host_can_write<Out, T> && host_can_write<Kept, std::int64_t>;

  Input input;
  count_t count;
  Out out;
  Kept kept;
  Predicate predicate;
  void* returned;  // `kept`, if that is on the host.

  GANTRY_DEVICE void run() {
    constexpr bool callable = requires(T item) { static_cast<bool>(predicate(item)); };
    static_assert(callable, "gantry: the predicate must take an item and return whether to keep it");
    if constexpr (callable && check_items<Input, T>()) {
      const std::int64_t items = count.read();
      if (items == 0 && blockIdx.x == 0 && threadIdx.x == 0) this->slots.deliver(kept, std::int64_t{0});

      typename compact_job_t::prefixes_t prefixes(this->slots);
      const auto compact_tile = [&](std::int64_t first, warp_tile_t<T>& tile) {
        const bool is_last = tile.count() > 0 && first + tile.count() == items;
        tile.await();
        keep_if(tile, predicate);
        cuda::std::plus<> plus;
        partial_t<std::int64_t> before{0, true};
        prefixes.append_warp_prefix(before, {tile.count(), true}, plus);
        if (is_last && lane_id() == 0) this->slots.deliver(kept, *before + tile.count());
        if (tile.count() > 0) tile.store(out + *before);
      };
      this->for_each_tile(prefixes, 0, items, compact_tile, input);
    }
  }

  void on_gpu(context_t& context) {
    // The number is known before the last items are written.
    launch_tiles(*this, count, tuning::staging<T>(), /*covers_count=*/true, context,
                 {.place = returned, .bytes = sizeof(std::int64_t), .whole_kernel = true});
  }

  void on_host() {
    if constexpr (!std::is_void_v<visible_result_t<Predicate, T>>) {
      std::int64_t size = 0;
      for (std::int64_t i = 0, end = count.read(); i < end; ++i) {
        T item = input(i);
        if (predicate(item)) detail::write(out, size++, item);
      }
      detail::write(kept, 0, size);
    }
  }
};

}  // namespace gantry::detail
