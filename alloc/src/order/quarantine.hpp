#pragma once

#include <functional>
#include <list>
#include <map>
#include <unordered_map>

#include "order/stream_order.hpp"

namespace gantry::detail {

/// The one way to free later. Memory waits here in parcels, each filed under the fence that holds it up: in
/// a queue for that fence's stream, or with its graph. Only the heads of queues are polled, and a graph's
/// parcels are not looked at until it goes, so no call costs more for what else is waiting.
class quarantine_t {
 public:
  using ranges_t = std::vector<range_t>;

  /// `receive` gets each range once it is idle. If it throws, the range stays here.
  quarantine_t(stream_order_t& order, std::function<void(range_t)> receive)
      : order_(order), receive_(std::move(receive)) {}

  /// It makes no call to CUDA.
  void add(ranges_t ranges, fences_t fences, stream_key_t freed_on = 0);
  /// From now on, what was freed on a stream also waits for the whole device, unless it goes back there.
  void allow_undeclared_uses() noexcept { allows_undeclared_uses_ = true; }

  /// Hands over what has become idle. It tries `first` and then the other streams in turn, until it has found
  /// `patience` of them busy.
  void collect(stream_key_t first = 0, std::size_t patience = SIZE_MAX);

  enum class lender_t { own_stream, any_stream };
  /// Offers the oldest parcel of some stream, if events are all that it waits for. `take` must make `stream`
  /// wait for them, and returns whether it took the ranges. False if none was taken. With undeclared uses,
  /// it offers only what `stream` freed, once the events of other streams have passed.
  bool lend(stream_key_t stream, lender_t lender,
            const std::function<bool(const ranges_t&, const fences_t&)>& take);

  /// Keeps what was freed on `stream` up to `serial` from going back there: its key may have been another's.
  void disown(stream_key_t stream, std::uint64_t serial);

  /// These two wait on the host, for anything but a graph, and collect. See `stream_order_t::wait`.
  void wait_for_all(lock_t* lock);
  /// False if nothing that was fenced by `serial` is left to wait for.
  bool wait_for_oldest(lock_t* lock, std::uint64_t serial);

  bool empty() const noexcept { return queues_.empty() && graphs_.empty(); }
  std::size_t work_bytes() const noexcept { return bytes_ - graph_bytes_; }
  std::size_t graph_bytes() const noexcept { return graph_bytes_; }

 private:
  struct parcel_t {
    ranges_t ranges;
    fences_t fences;  // The hardest to get past comes last, and holds the parcel up.
    std::size_t bytes = 0;
    bool is_mixed = false;  // Whether it waits for several streams.
  };
  using parcels_t = std::list<parcel_t>;
  struct queue_key_t {
    fence_t::state_t state = fence_t::state_t::passed;
    stream_key_t stream = 0;
    bool is_mixed = false;

    auto operator<=>(const queue_key_t&) const = default;
  };
  using queues_t = std::map<queue_key_t, parcels_t>;

  static queue_key_t key_for(const parcel_t& parcel);
  void file_first(parcels_t& parcels);
  bool poll(queues_t::iterator queue);
  queues_t::iterator next_in_turn();

  stream_order_t& order_;
  std::function<void(range_t)> receive_;
  queues_t queues_;  // The oldest first in each.
  queue_key_t last_turn_;
  std::unordered_map<const fence_t*, parcels_t> graphs_;
  std::size_t bytes_ = 0;
  std::size_t graph_bytes_ = 0;
  bool allows_undeclared_uses_ = false;
};

}  // namespace gantry::detail
