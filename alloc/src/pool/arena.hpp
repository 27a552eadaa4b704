#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "backing/backing.hpp"
#include "order/core.hpp"
#include "order/timed_drain.hpp"
#include "pool/annotations.hpp"
#include "pool/capture.hpp"
#include "pool/heaps.hpp"

namespace gantry::detail {

/// A pool's memory in one space, and its slow path. The pool's mutex guards it. Each reserved byte is in one
/// of five places:
///
///   a heap       live, or free for that heap's stream
///   loose        live, and in no heap: pinned, managed, captured or declared
///   a capture    free for later nodes of that capture's graph
///   quarantine   freed, with work or a graph that may still touch it
///   idle         free for anyone, the CPU included
class arena_t {
 public:
  /// `heaps` is null except for device memory, and with `annotations`, which only the slow path makes.
  arena_t(backend_t& backend, stream_order_t& order, heaps_t* heaps, std::unique_ptr<backing_t> backing,
          annotations_t* annotations);

  /// See `core_t::take`.
  address_t take(const request_t& request, effort_t effort, lock_t& lock);
  /// These two give false if no live block starts at `block`.
  bool free(address_t block, cudaStream_t stream);
  bool record_use(address_t block, cudaStream_t stream);
  bool is_live(address_t block) { return loosen(block) != nullptr; }

  /// See `pool_t`'s.
  void allow_undeclared_uses(timed_drain_t& drain);

  /// Empties the stream's heap, if it has one.
  void close_heap(cudaStream_t stream);

  void give_back(lock_t* lock);
  void abandon(const fence_ptr_t& fence);
  bool close();

  backing_t& backing() noexcept { return *backing_; }
  std::size_t graph_bytes() const noexcept { return quarantine_.graph_bytes() + capture_bytes_; }
  allocator_stats_t stats();
  std::string whereabouts();

 private:
  struct loose_t {
    std::size_t size = 0;
    uses_t uses;
    /// Follows its declared uses, while all are in the capture that it was handed out in.
    std::optional<vector_clock_t> clock;
    std::uint64_t client = 0;
  };
  /// A request, as the slow path sees it.
  struct want_t {
    std::size_t size;
    cudaStream_t stream;
    std::uint64_t client = 0;
    /// Null where the stream's order does not protect the block. The CPU is outside it, and so is a graph,
    /// which may be launched on any stream. Those two get no memory that other work may still touch.
    heap_t* heap = nullptr;
    capture_t* capture = nullptr;
    std::optional<vector_clock_t> position = std::nullopt;  ///< In `capture`.
  };
  enum class need_t { mild, pressing };

  heap_t& heap_for(cudaStream_t stream);
  capture_t& capture_for(const uses_t& uses);
  address_t without_waiting(const want_t& wanted);
  address_t after_waiting(const want_t& wanted, effort_t effort, lock_t& lock);
  address_t after_draining(const want_t& wanted, effort_t effort, lock_t& lock);
  address_t fit_with_all_idle(const want_t& wanted, bool may_be_futile);
  address_t fit_over_bound(const want_t& wanted);
  address_t fit(const want_t& wanted, std::size_t ceiling = 0);
  address_t fit_in_heap(const want_t& wanted, std::size_t ceiling);
  address_t fit_in_capture(std::size_t size, placement_t& freed, std::size_t ceiling);
  address_t fit_in_idle(std::size_t size, std::size_t ceiling);
  address_t borrow(const want_t& wanted, quarantine_t::lender_t lender);
  bool raid(const want_t& wanted, need_t need);
  void raid_all(const heap_t* spared);
  std::size_t piece_for(std::size_t size) const;
  std::size_t bound(std::size_t size) const;

  loose_t& add_loose(range_t block, uses_t uses);
  loose_t* loosen(address_t block);
  std::optional<vector_clock_t> clock_after(const loose_t& block, cudaStream_t stream);
  void close(heap_t& heap);
  void tally();

  backend_t& backend_;
  stream_order_t& order_;
  heaps_t* heaps_;
  std::unique_ptr<backing_t> backing_;
  annotations_t* annotations_;
  timed_drain_t* drain_ = nullptr;  // Null unless uses may be undeclared.
  quarantine_t quarantine_;
  std::unordered_map<address_t, loose_t> loose_;
  std::unordered_map<std::uint64_t, capture_t> captures_;
  std::size_t loose_bytes_ = 0;
  std::size_t capture_bytes_ = 0;
  std::size_t loose_allocations_ = 0;
  std::size_t live_ = 0;
  std::size_t peak_live_ = 0;  // It may be too high.
  std::size_t peak_held_ = 0;  // Live or a graph's. It may be too low.
  /// Once holes have forced it over its bound, it goes as far over again before it next tries to give them
  /// back.
  std::size_t futile_below_ = 0;
  /// How far captures have gone over the bound since the last timed drain, which gives that much back.
  std::size_t overdraft_ = 0;
  /// The newest fence that a timed drain was given up on, or 0.
  std::uint64_t overdue_ = 0;
  /// Without heaps it also keeps the loose and quarantined blocks, which so split and merge in constant time.
  placement_t idle_;
};

}  // namespace gantry::detail
