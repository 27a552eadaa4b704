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
#include <gantry/kernels/detail/warp/neighbours.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// Stands for the input of a tile that starts empty, as room for the job's own use.
struct no_input_t {};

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
  int run_step = 0;   ///< If the count is on the device, runs may shrink to an odd multiple of this.
  int prefetch_items = 0;
  int paced_items = 0;  ///< Those of the first wave, where more follow.
  float pace = 0;

  /// Calls `work(first, tiles...)` for each of this warp's tiles of items `begin` to `end`, once their loads
  /// have begun. Every warp of a block makes as many calls, though the last tile of some may be empty.
  /// `in_bulk` has the TMA load them, which is quicker unless a tile is one array that leaves as it came.
  template <bool in_bulk = (sizeof...(Items) > 1), class Work, class... Inputs>
  GANTRY_DEVICE void for_each_tile(prefixes_t& prefixes, std::int64_t begin, std::int64_t end, Work work,
                                   Inputs&... inputs) const {
    const int run = run_for(end - begin);
    const int tile_items = run * blockDim.x;
    char* const rooms = held_in_register(warp_room(run, item_bytes, sizeof...(Items)));
    bulk_loader_t loader;
    if constexpr (in_bulk && has_bulk_copy && (reads_memory<Inputs> || ...)) {
      // No tile reaches the last vector of its slack.
      loader = bulk_loader_t(rooms + warp_room_bytes(run, item_bytes, sizeof...(Items)) - vector_bytes);
    }
    bool room_is_used = false;
    prefixes.for_each_tile(end - begin, tile_items, [&](std::int64_t tile_first) {
      if constexpr (((reads_memory<Inputs> || std::is_same_v<Inputs, no_input_t>) && ...)) {
        if (tile_first < paced_items && end - begin > paced_items)
          pause(static_cast<int>(pace * static_cast<int>(tile_first)));
      }
      const std::int64_t first = begin + tile_first + warp_id() * warp_size * run;
      if (room_is_used) loader.reuse_room();
      room_is_used = true;
      char* room = rooms;
      const auto prefetch_and_work = [&](auto&... tiles) {
        if (prefetch_items > 0 && threadIdx.x + 1 == blockDim.x)
          (prefetch_tile(inputs, begin + tile_first + prefetch_items, end, tile_items), ...);
        work(first, tiles...);
      };
      // Braces order the arguments, each of which takes its part of the room.
      const call_with_t call{prefetch_and_work, stage<Items>(inputs, loader, room, run, first, end)...};
    });
  }

 private:
  /// Tiles were planned for the bound. A count far below it gets the smallest that look back directly.
  GANTRY_DEVICE int run_for(std::int64_t count) const {
    if (run_step == 0) [[likely]]
      return run_items;
    constexpr int lone_items = tuning::look_back_t{}.lone_items(item_bytes);
    const auto threads =
        static_cast<int>(blockDim.x * (count <= lone_items ? 1 : min(gridDim.x, blockDim.x)));
    if (count >= threads * run_items) return run_items;
    return min(run_items, (ceil_div(static_cast<int>(count), threads * run_step) | 1) * run_step);
  }

  /// A sleep would be too coarse.
  GANTRY_DEVICE static void pause(int cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
  }

  struct call_with_t {
    template <class Work>
    GANTRY_DEVICE explicit call_with_t(Work& work, warp_tile_t<Items>&&... tiles) {
      work(tiles...);
    }
  };

  template <class Item, class Input>
  GANTRY_DEVICE warp_tile_t<Item> stage(Input& input, const bulk_loader_t& loader, char*& room, int run,
                                        std::int64_t first, std::int64_t end) const {
    warp_tile_t<Item> tile(room, run, end - first);
    room += warp_room_bytes(run, sizeof(Item));
    if constexpr (is_by_neighbours<Input>) {
      load_neighbours(tile, input, first);
    } else if constexpr (!std::is_same_v<Input, no_input_t>) {
      tile.load(input, first, loader);
    }
    return tile;
  }

  template <class Input>
  GANTRY_DEVICE void prefetch_tile(const Input& input, std::int64_t first, std::int64_t end,
                                   int items) const {
    if constexpr (reads_memory<Input>) {
      if (first < end) prefetch(input.items + first, clamp_to(end - first, items) * Input::item_bytes);
    }
  }
};

/// Launches a job of the tile engine. `tiles_known` says that it has all of the shape's, whatever it reads.
template <class Job>
void launch_looking_back(const kernel_t& kernel, const shape_t& shape, Job& job, bool tiles_known,
                         context_t& context, const returned_t& returned = {}) {
  using prefixes_t = typename Job::prefixes_t;
  if (shape.tiles > prefixes_t::most_tiles) refuse("the count is beyond any memory");
  std::int64_t slots = prefixes_t::slots_for(shape.tiles);
  job.run_items = shape.run;
  job.slots.spread(slots);
  // To clear scratch would take a launch of its own, which a count on the device most often does not need.
  mem_t<std::uint64_t> overflow;
  if (!tiles_known && job.slots.may_overflow && job.slots.words_for(slots) > tile_words_t::standing_words) {
    overflow = mem_t<std::uint64_t>(job.slots.words_for(slots), context);
    job.slots.overflow = overflow.data();
    job.slots.overflow_slots = std::exchange(slots, job.slots.standing_slots);
  }
  job.slots.known_turns = tiles_known ? shape.tiles : 0;
  launch_meeting(kernel, shape, job, slots, context, returned);
}

/// Plans tiles for `count` and launches the job. `covers_count` says that it works on every item.
template <class Job>
void launch_tiles(Job& job, const count_t& count, const tuning::staging_t& staging, bool covers_count,
                  context_t& context, const returned_t& returned = {}) {
  const kernel_t kernel = kernel_for<Job>(context);
  shape_t shape = tuning::look_back(kernel, count.bound(), staging);
  if (shape.tiles > kernel.limits().sms && shape.tiles > shape.resident_blocks(kernel)) {
    job.prefetch_items = tuning::prefetch_items(kernel.limits(), count.bound(), staging.read_bytes());
    job.paced_items = shape.resident_blocks(kernel) * shape.tile_items();
    job.pace =
        tuning::pace(device_info(context.device()), kernel.limits(), count.bound(), staging.read_bytes());
  }
  if (count.place() != nullptr) {
    shape.fit_to(kernel, count);
    job.run_step = staging.pack_items;
  }
  launch_looking_back(kernel, shape, job, covers_count && count.place() == nullptr, context, returned);
}

}  // namespace gantry::detail
