#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/backend.hpp>
#include <gantry/alloc/pool.hpp>

#include "placement/placement.hpp"
#include "tally.hpp"

namespace gantry::detail {

class annotations_t;
class core_t;

/// Gets memory for a pool and gives it back, in chunks that go back only whole. It knows nothing of streams:
/// whatever it is told to give back must be idle.
class backing_t {
 public:
  backing_t(const backing_t&) = delete;
  backing_t& operator=(const backing_t&) = delete;
  virtual ~backing_t() = default;

  using note_t = std::function<void(range_t chunk)>;

  struct growth_t {
    std::size_t size;     ///< Of the block that must fit.
    std::size_t piece;    ///< What is worth getting, if that is more.
    std::size_t ceiling;  ///< The most that may then be reserved.
  };
  /// Adds memory to `placement`, unless the device, the limit or the ceiling forbids it. `note` hears of each
  /// chunk.
  virtual void grow(const growth_t& growth, placement_t& placement, const note_t& note) = 0;
  /// Gives back just enough of `idle` for `grow` to succeed, as far as that can be foreseen.
  virtual void make_room(std::size_t size, placement_t& idle, std::size_t ceiling) = 0;
  /// Gives back chunks that lie in `idle` and clear of `spare`, until they come to `bytes`.
  void release(placement_t& idle, std::size_t bytes, range_t spare);
  /// Gives back all the chunks that lie in `idle`.
  virtual void shrink(placement_t& idle) { release(idle, reserved(), {}); }
  /// Gives back what else it holds, once it has no chunks.
  virtual void close() {}

  virtual void set_limit(std::size_t limit) { limit_ = limit; }
  /// See `pool_t::set_chunk_observer`.
  void set_observer(chunk_observer_t observer);

  /// The least that is worth getting or moving at once. It keeps pace with the pool, and costs under 1% of
  /// it.
  std::size_t step() const noexcept;
  std::size_t limit() const noexcept { return limit_; }
  std::size_t reserved() const noexcept { return stats_.reserved; }
  /// The figures on reserved memory. The others are 0.
  const allocator_stats_t& stats() const noexcept { return stats_; }
  const walls_t& walls() const noexcept { return walls_; }

 protected:
  explicit backing_t(std::size_t limit) : limit_(limit) {}

  std::size_t room(std::size_t ceiling) const noexcept {
    return std::max(std::min(limit_, ceiling), reserved()) - reserved();
  }
  void add_chunk(range_t chunk, placement_t& placement, const note_t& note);
  void build_walls(range_t range);
  void remove_walls(range_t range);

 private:
  /// If this throws, the chunk is still held.
  virtual void give_back(range_t chunk) = 0;

  std::size_t limit_;
  tally_t stats_;
  walls_t walls_;
  std::map<address_t, std::size_t> chunks_;
  chunk_observer_t observer_;
};

/// Maps chunks into reserved addresses, so that any two neighbours can merge, and a hole's pages can move.
std::unique_ptr<backing_t> make_mapped_backing(backend_t& backend, std::size_t limit, std::vector<int> peers);

/// Takes slabs from `upstream`, or from the runtime if that is null. `below` is its core if it is a pool, and
/// otherwise null. `annotations` may be null.
std::unique_ptr<backing_t> make_slab_backing(backend_t& backend, std::size_t limit, memory_space_t space,
                                             std::shared_ptr<allocator_t> upstream, core_t* below,
                                             annotations_t* annotations);

}  // namespace gantry::detail
