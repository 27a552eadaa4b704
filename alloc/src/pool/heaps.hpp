#pragma once

#include <array>
#include <atomic>
#include <list>
#include <map>
#include <set>
#include <tuple>

#include "order/quarantine.hpp"
#include "placement/placement.hpp"
#include "pool/spin_lock.hpp"

namespace gantry::detail {

/// One stream's share of a pool's device memory. Its free ranges were idle, or freed on that stream, or
/// waited for by it, so that stream may use any of them at once. No other may, without a fence.
///
/// An attached stream is fenced only when another wants its memory. Any other may be gone by then, so each
/// free records an event. Its handle may even have passed to a new stream. The driver's id for the stream
/// shows that, but asking for it ruins a capture, which may begin beside a free. So only an alloc asks, and
/// confirms that the last event covers all before it. A cache counts as attached, and is never fenced.
struct heap_t {  // NOLINT(clang-analyzer-optin.performance.Padding): it parts two cache lines.
  heap_t(std::size_t number, const walls_t& walls) : index(number), placement(walls) {}

  // Other streams' look-ups pass through here. `key` changes only under both locks, and is 0 while vacant.
  std::atomic<stream_key_t> key = 0;
  std::atomic<heap_t*> next = nullptr;

  // The pool's mutex guards these.
  const std::size_t index;
  cudaStream_t stream = nullptr;
  std::list<heap_t*>::iterator place;
  std::uint64_t opened = 0;   // The order's serial at the time.
  std::size_t counted = 0;    // Live bytes, as of the last tally.
  std::size_t largest = 0;    // About its largest free range, likewise.
  bool has_surplus = false;   // Whether it had more free than its allowance, likewise.
  std::size_t lost = 0;       // Bytes that other streams took since it last ran short.
  std::size_t allowance = 0;  // Free bytes that it has been seen to need again.
  fences_t fences;            // The events that have left `events`, the oldest first.

  // This lock guards the rest. Only the holder of the pool's mutex takes two.
  alignas(64) spin_lock_t lock;
  bool is_attached = false;
  bool is_touched = false;  // Whether it has changed since the last tally.
  heap_t* next_touched = nullptr;
  std::uint64_t stream_id = 0;
  std::vector<cudaEvent_t> events;
  std::size_t recorded = 0;     // How many of them are in use.
  std::size_t unconfirmed = 0;  // Events since the last alloc.
  placement_t placement;
};

/// The heaps of one pool. No call takes longer for there being many, except those that say "all".
class heaps_t {  // NOLINT(clang-analyzer-optin.performance.Padding): it parts two cache lines.
 public:
  using ranges_t = quarantine_t::ranges_t;

  heaps_t(backend_t& backend, stream_order_t& order) : backend_(backend), order_(order) {}

  // The warm path, which needs no lock. These two give 0 or false where the slow path must take over.

  [[gnu::always_inline]] address_t alloc(std::size_t size, cudaStream_t stream) {
    const stream_key_t key = key_of(stream);
    heap_t* const heap = find(key);
    if (heap == nullptr || is_capturing(backend_, stream)) return 0;
    const std::unique_lock held(heap->lock, std::try_to_lock);
    if (!held || heap->key.load(std::memory_order_relaxed) != key) return 0;
    if (!heap->is_attached && !confirm(*heap, stream)) return 0;
    return touch(*heap).alloc(size);
  }

  [[gnu::always_inline]] bool free(address_t block, cudaStream_t stream) noexcept {
    const stream_key_t key = key_of(stream);
    heap_t* const heap = find(key);
    if (heap == nullptr || !is_surely_eager(backend_, stream)) return false;
    const std::unique_lock held(heap->lock, std::try_to_lock);
    if (!held || heap->key.load(std::memory_order_relaxed) != key) return false;
    return heap->is_attached ? touch(*heap).free(block) : free_behind_event(*heap, block, stream);
  }

  // All else needs the pool's mutex.

  /// Without that mutex it may miss a heap, and its `key` must be checked again under its lock.
  heap_t* find(stream_key_t key) const noexcept {
    heap_t* heap = buckets_[bucket_of(key)].load(std::memory_order_acquire);
    while (heap != nullptr && heap->key.load(std::memory_order_relaxed) != key) {
      heap = heap->next.load(std::memory_order_acquire);
    }
    return heap;
  }

  /// Runs `change(placement)` under the heap's lock.
  auto with(heap_t& heap, auto change) {
    const std::scoped_lock held(heap.lock);
    return change(touch(heap));
  }

  /// For a stream that is not capturing, and has no heap.
  heap_t& open(cudaStream_t stream, const walls_t& walls);
  /// Whether `heap` is still that of the stream that its key names. That stream is not capturing.
  bool is_current(heap_t& heap, cudaStream_t stream);
  /// The oldest heap that no `detach` will close, if there are too many. Nothing tells when its stream dies.
  heap_t* overdue() const;
  /// Sends its free ranges to `quarantine`, and returns its live blocks.
  ranges_t close(heap_t& heap, quarantine_t& quarantine);

  /// Notes that `range` is now in `heap`.
  void assign(range_t range, heap_t& heap);
  /// The only heap that may have a block at this address, or null.
  heap_t* owner(address_t block) const;
  /// Makes the heap's stream wait for `fences`, and gives it `ranges`. False if a capture is in the way.
  /// With no fences it makes no call to CUDA, and cannot fail.
  bool lend(heap_t& heap, const ranges_t& ranges, const fences_t& fences);
  /// Sends the free ranges that `take(placement)` picks to `quarantine`. False if it picks none.
  bool raid(heap_t& heap, const std::function<ranges_t(placement_t&)>& take, quarantine_t& quarantine);

  struct tally_t {
    std::size_t live = 0;
    std::size_t peak = 0;  ///< Since the last tally. It is exact if only one heap has changed, and else high.
    bool is_exact = true;
  };
  /// A shared counter would make the warm paths contend. So each heap counts for itself, and this adds up the
  /// ones that have changed.
  tally_t tally();
  /// The first heap that `accept` takes, of those that had a free range of `size` at the last tally. Those
  /// with a surplus come first, the richest ahead.
  heap_t* donor(std::size_t size, bool needs_surplus, const std::function<bool(heap_t&)>& accept) const;

  std::vector<heap_t*> all() const;
  std::size_t count() const noexcept { return attached_.size() + unattached_.size(); }
  std::size_t allocations() const noexcept { return allocations_; }

 private:
  static constexpr int bucket_bits = 10;
  static constexpr std::size_t few_events = 16;

  static std::size_t bucket_of(stream_key_t key) noexcept { return hash(key, 64 - bucket_bits); }

  placement_t& touch(heap_t& heap) noexcept {
    if (!heap.is_touched) [[unlikely]] {
      heap.is_touched = true;
      heap.next_touched = touched_.load(std::memory_order_relaxed);
      while (!touched_.compare_exchange_weak(heap.next_touched, &heap)) continue;
    }
    return heap.placement;
  }

  std::list<heap_t*>& list_of(const heap_t& heap) {
    return heap.is_attached && !is_cache(heap.stream) ? attached_ : unattached_;
  }
  bool confirm(heap_t& heap, cudaStream_t stream);
  bool add_event(heap_t& heap, cudaStream_t stream);
  bool free_behind_event(heap_t& heap, address_t block, cudaStream_t stream) noexcept;
  fences_t fences_of(heap_t& heap);
  void forget_events(heap_t& heap, std::size_t spares);
  void send(heap_t& heap, stream_key_t key, ranges_t ranges, fences_t fences, quarantine_t& quarantine);

  backend_t& backend_;
  stream_order_t& order_;
  // Look-ups need no lock because heaps are reused, but never destroyed or moved.
  std::array<std::atomic<heap_t*>, 1 << bucket_bits> buckets_{};
  alignas(64) std::atomic<heap_t*> touched_ = nullptr;
  std::vector<std::unique_ptr<heap_t>> storage_;
  std::list<heap_t*> attached_;
  std::list<heap_t*> unattached_;  // The oldest first.
  std::list<heap_t*> vacant_;
  std::set<std::tuple<bool, std::size_t, std::size_t>> donors_;  // `has_surplus`, `largest` and `index`.
  std::map<address_t, heap_t*> owners_;  // Which heap last got the addresses from here up.
  std::size_t live_ = 0;
  std::size_t allocations_ = 0;
};

}  // namespace gantry::detail
