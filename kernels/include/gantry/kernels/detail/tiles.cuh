#pragma once

// What scan, compact and segmented scan share: one launch and one pass over memory, in which a block stages a
// tile, folds it, looks back for its prefix and writes it out.

#include <cstdint>
#include <type_traits>

#include <gantry/context/detail/kernel.hpp>
#include <gantry/context/detail/tagged_words.hpp>
#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/look_back.cuh>
#include <gantry/kernels/detail/warp_tile.cuh>

/// The launch bounds of a kernel over tiles of `T`. Registers must not keep an SM from holding four.
#define GANTRY_TILE_BOUNDS(T) \
  GANTRY_BOUNDS(tuning::block_threads(sizeof(T)), sizeof(T) <= vector_bytes ? 4 : 1)

namespace gantry::detail {

/// Tiles of `Item`s, each of which folds to a `Carry`.
template <class Item, class Carry>
struct tiles_t {
  using engine_t = look_back_t<Carry, tuning::block_threads(sizeof(Item)) / warp_size>;

  int run = 0;
  int prefetch_items = 0;
  bool draws_early = false;
  steps_t given_steps = steps_t::both;
  slots_t<Carry> slots{};
  std::uint64_t* mailbox = nullptr;

  /// A kernel's first statement. Only one that may reread passes `given_steps`, so that no other tests them.
  GANTRY_DEVICE engine_t start(steps_t steps = steps_t::both) const {
    engine_t engine(slots, steps);
    if (draws_early) engine.draw_early();
    return engine;
  }

  /// Calls `work(tile, first)` for each of this warp's tiles of items `begin` to `end`, once its load
  /// has begun. Every warp of a block makes as many calls, though the last tile of some may be empty.
  template <class Source, class Work>
  GANTRY_DEVICE void for_each(engine_t& engine, Source& source, std::int64_t begin, std::int64_t end,
                              Work work) const {
    const int tile_items = run * blockDim.x;
    engine.for_each_tile(end - begin, tile_items, [&](std::int64_t tile_first) {
      if constexpr (std::is_pointer_v<decltype(pointer_of(source))>) {
        const std::int64_t ahead = begin + tile_first + prefetch_items;
        if (threadIdx.x == 0 && prefetch_items > 0 && ahead < end) {
          prefetch(source.items + ahead, clamp_to(end - ahead, tile_items) * Source::item_bytes);
        }
      }
      const std::int64_t first = begin + tile_first + warp_id() * warp_size * run;
      warp_tile_t<Item> tile(run, end - first);
      // A gathering launch starts after the posting one has waited, so its input is ready.
      tile.load(source, first, [&] {
        if (engine.steps() != steps_t::gather) await_predecessor();
      });
      work(tile, first);
    });
  }
};

/// A memset would cost more, most of all in a graph, and would keep the next kernel from starting early.
template <class Word>
__global__ void clear_kernel(Word* words, std::int64_t count) {
  await_predecessor();
  const std::int64_t threads = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads)
    words[i] = 0;
}

/// What the host knows of a kernel that looks back.
struct looking_back_t {
  bool tiles_known = false;  ///< It has all the planned tiles, whatever it reads.
  bool may_reread = false;   ///< It honours `steps_t`, and folds with none of the user's code.
};

/// If `returned` is not null, this waits for the number that the kernel posts to `job.tiles.mailbox`.
template <class Job>
void launch_looking_back(const kernel_t& kernel, const tuning::shape_t& shape, Job& job, looking_back_t known,
                         context_t& context, std::int64_t* returned = nullptr) {
  auto& tiles = job.tiles;
  using engine_t = typename decltype(job.tiles)::engine_t;
  if (shape.tiles > engine_t::most_tiles) refuse("the count is beyond any memory");
  cudaStream_t const stream = context.stream();
  const std::int64_t slots = engine_t::slots_for(shape.tiles);
  tiles.slots.spread(slots);
  tagged_words_t words(context, stream, tiles.slots.words_for(slots),
                       returned != nullptr ? sizeof(*returned) : 0);
  tiles.run = shape.run;
  tiles.slots.open(words);
  tiles.mailbox = words.mailbox();
  tiles.draws_early = known.tiles_known && shape.tiles > 1 && shape.tiles == shape.blocks;

  if (const auto dirty = static_cast<std::int64_t>(words.dirty_words()); dirty > 0) {
    if (known.may_reread && tiles.draws_early && tuning::worth_rereading(context.props(), shape)) {
      tiles.given_steps = steps_t::post;
      launch_primitive(kernel, shape, stream, job);
      tiles.given_steps = steps_t::gather;
    } else {
      const kernel_t clear(clear_kernel<std::uint64_t>, context);
      launch_primitive(clear, tuning::for_each(clear, dirty), stream, words.words(), dirty);
    }
  }
  launch_primitive(kernel, shape, stream, job);
  // The number is known before the last items are written.
  if (returned != nullptr) words.receive(returned, /*whole_kernel=*/true);
}

/// Plans tiles for `job.count` and launches the job.
template <class Job>
void launch_tiles(void (*function)(Job), Job job, const tuning::staging_t& staging, context_t& context,
                  std::int64_t* returned = nullptr) {
  const kernel_t kernel(function, context);
  const cudaDeviceProp& props = context.props();
  const tuning::shape_t shape = tuning::look_back(kernel, props, job.count.bound(), staging);
  if (shape.tiles > kernel.resident_blocks(shape.threads, shape.shared_bytes)) {
    job.tiles.prefetch_items = tuning::prefetch_items(props, job.count.bound(), staging.item_bytes);
  }
  looking_back_t known = Job::known;
  known.tiles_known &= job.count.place() == nullptr;
  launch_looking_back(kernel, shape, job, known, context, returned);
}

}  // namespace gantry::detail
