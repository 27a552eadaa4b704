#pragma once

// The tile engine: one launch and one pass over memory, in which a block stages a tile of each input in
// shared memory, folds it, looks back for its prefix and writes it out. A job derives from it, and says what
// is done with each tile.

#include <cstdint>
#include <type_traits>
#include <utility>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/grid/look_back.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// Tiles of one array of each of `Items`, which together fold to a `Carry`.
template <class Carry, class... Items>
struct tile_engine_t {
  static constexpr int item_bytes = (sizeof(Items) + ...);
  static constexpr int most_threads = tuning::block_threads(item_bytes);
  /// Registers must not keep an SM from holding four tiles.
  static constexpr int fewest_blocks = item_bytes <= vector_bytes ? 4 : 1;
  using prefixes_t = look_back_t<Carry, most_threads / warp_size>;

  slots_t<Carry> slots{};
  int run_items = 0;  ///< For each thread in each tile.
  int prefetch_items = 0;
  int paced_items = 0;  ///< Those of the first wave, where more follow.
  float pace = 0;

  /// Calls `work(first, tiles...)` for each of this warp's tiles of items `begin` to `end`, once their loads
  /// have begun. Every warp of a block makes as many calls, though the last tile of some may be empty.
  template <class Work, class... Inputs>
  GANTRY_DEVICE void for_each_tile(prefixes_t& prefixes, std::int64_t begin, std::int64_t end, Work work,
                                   Inputs&... inputs) const {
    const int tile_items = run_items * blockDim.x;
    prefixes.for_each_tile(end - begin, tile_items, [&](std::int64_t tile_first) {
      if constexpr ((is_in_memory<Inputs> && ...)) {
        if (tile_first < paced_items && end - begin > paced_items)
          pause(static_cast<int>(pace * static_cast<int>(tile_first)));
      }
      (prefetch_tile(inputs, begin + tile_first + prefetch_items, end, tile_items), ...);
      const std::int64_t first = begin + tile_first + warp_id() * warp_size * run_items;
      char* room = warp_room(run_items, item_bytes, sizeof...(Items));
      // Braces order the arguments, each of which takes its part of the room.
      const call_with_t call{work, first, stage<Items>(inputs, room, first, end)...};
    });
  }

 private:
  template <class Input>
  static constexpr bool is_in_memory = std::is_pointer_v<decltype(pointer_of(std::declval<Input>()))>;

  /// A sleep would be too coarse.
  GANTRY_DEVICE static void pause(int cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
  }

  struct call_with_t {
    template <class Work>
    GANTRY_DEVICE call_with_t(Work& work, std::int64_t first, warp_tile_t<Items>&&... tiles) {
      work(first, tiles...);
    }
  };

  template <class Item, class Input>
  GANTRY_DEVICE warp_tile_t<Item> stage(Input& input, char*& room, std::int64_t first,
                                        std::int64_t end) const {
    warp_tile_t<Item> tile(room, run_items, end - first);
    room += warp_room_bytes(run_items, sizeof(Item));
    tile.load(input, first);
    return tile;
  }

  template <class Input>
  GANTRY_DEVICE void prefetch_tile(const Input& input, std::int64_t first, std::int64_t end,
                                   int items) const {
    if constexpr (is_in_memory<Input>) {
      if (threadIdx.x == 0 && prefetch_items > 0 && first < end)
        prefetch(input.items + first, clamp_to(end - first, items) * Input::item_bytes);
    }
  }
};

/// Launches a job of the tile engine. `tiles_known` says that it has all of the shape's, whatever it reads.
template <class Job>
void launch_looking_back(const kernel_t& kernel, const shape_t& shape, Job& job, bool tiles_known,
                         context_t& context, const returned_t& returned = {}) {
  using prefixes_t = typename Job::prefixes_t;
  if (shape.tiles > prefixes_t::most_tiles) refuse("the count is beyond any memory");
  const std::int64_t slots = prefixes_t::slots_for(shape.tiles);
  job.run_items = shape.run;
  job.slots.spread(slots);
  job.slots.known_turns = tiles_known ? shape.tiles : 0;
  launch_meeting(kernel, shape, job, slots, context, returned);
}

/// Plans tiles for `count` and launches the job. `covers_count` says that it works on every item.
template <class Job>
void launch_tiles(Job& job, const count_t& count, const tuning::staging_t& staging, bool covers_count,
                  context_t& context, const returned_t& returned = {}) {
  const kernel_t kernel = kernel_for<Job>(context);
  const shape_t shape = tuning::look_back(kernel, count.bound(), staging);
  if (shape.tiles > kernel.limits().sms && shape.tiles > shape.resident_blocks(kernel)) {
    job.prefetch_items = tuning::prefetch_items(kernel.limits(), count.bound(), staging.item_bytes);
    job.paced_items = shape.resident_blocks(kernel) * shape.tile_items();
    job.pace =
        tuning::pace(device_info(context.device()), kernel.limits(), count.bound(), staging.item_bytes);
  }
  launch_looking_back(kernel, shape, job, covers_count && count.place() == nullptr, context, returned);
}

}  // namespace gantry::detail
