#pragma once

// What scan, compact and segmented scan share: one launch and one pass over memory, in which a block stages a
// tile, folds it, looks back for its prefix and writes it out.

#include <cstdint>
#include <type_traits>

#include <gantry/context/kernel.hpp>
#include <gantry/context/tagged_words.hpp>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/look_back.cuh>
#include <gantry/kernels/detail/warp_tile.cuh>

/// The launch bounds of a kernel over tiles of `T`. Registers must not keep an SM from holding four.
#define GANTRY_TILE_BOUNDS(T) \
  __launch_bounds__(tuning::block_threads(sizeof(T)), sizeof(T) <= vector_bytes ? 4 : 1)

namespace gantry::detail {

/// Tiles of `Item`s, each of which folds to a `Carry`.
template <class Item, class Carry>
struct tiles_t {
  using engine_t = look_back_t<Carry, tuning::block_threads(sizeof(Item)) / warp_size>;

  int run = 0;
  int prefetch_items = 0;
  bool draws_early = false;
  slots_t<Carry> slots{};
  std::uint64_t* mailbox = nullptr;

  /// A kernel's first statement, in place of `await_predecessor`.
  GANTRY_DEVICE engine_t start() const {
    engine_t engine(slots);
    if (draws_early) engine.draw_early();
    await_predecessor();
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
      tile.load(source, first);
      work(tile, first);
    });
  }
};

/// Launches a job whose blocks look back. `tiles_known` says that the kernel has `shape.tiles`, whatever it
/// reads. If `returned` is not null, it waits for the number that the kernel posts to `job.tiles.mailbox`.
template <class Job>
void launch_looking_back(const kernel_t& kernel, const tuning::shape_t& shape, Job& job, bool tiles_known,
                         context_t& context, std::int64_t* returned = nullptr) {
  cudaStream_t const stream = context.stream();
  tagged_words_t words(context, stream, decltype(job.tiles)::engine_t::words_for(shape.tiles),
                       returned != nullptr ? sizeof(*returned) : 0);
  job.tiles.run = shape.run;
  job.tiles.slots.open(words, stream, context);
  job.tiles.mailbox = words.mailbox();
  job.tiles.draws_early = tiles_known && shape.tiles > 1 && shape.tiles == shape.blocks && words.epoch() > 1;
  launch_primitive(kernel, shape, stream, job);
  if (returned == nullptr) return;
  context.synchronize();  // The number is known before the last items are written.
  words.receive(returned);
}

/// Plans tiles for `job.count` and launches the job.
template <class Job>
void launch_tiles(void (*function)(Job), Job job, const tuning::staging_t& staging, context_t& context,
                  std::int64_t* returned = nullptr) {
  const kernel_t kernel(function, context);
  const cudaDeviceProp& props = context.props();
  const tuning::shape_t shape = tuning::look_back(kernel, props, job.count.bound(), staging);
  if (shape.tiles > kernel.resident_blocks(shape.threads, shape.shared_bytes)) {
    job.tiles.prefetch_items = tuning::prefetch_bytes(props) / staging.item_bytes;
  }
  launch_looking_back(kernel, shape, job, Job::covers_count && job.count.place() == nullptr, context,
                      returned);
}

}  // namespace gantry::detail
