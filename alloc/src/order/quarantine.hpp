#pragma once

#include <functional>
#include <list>
#include <optional>

#include "order/stream_order.hpp"

namespace gantry::detail {

/// Freed memory that work may still touch, in parcels that each wait for their fences.
class quarantine_t {
 public:
  quarantine_t(backend_t& backend, stream_order_t& order) : backend_(backend), order_(order) {}

  void add(std::vector<range_t> ranges, fences_t fences);

  /// Hands over each range that has become idle. If `receive` throws, its range stays here.
  void collect(const std::function<void(range_t)>& receive);
  /// Gives the newest parcel the moment that it needs if its stream is idle.
  void linger();
  /// See `stream_order_t::wait`. The graphs that it passes over go to `holders_t`. A `collect` should follow.
  void wait(std::unique_lock<std::mutex>* lock, cudaStream_t caller);

  enum class lender_t { own_stream, any_stream };
  /// Gives up `least` to `most` bytes of one range for use on `stream`, which it makes wait on the device.
  std::optional<range_t> borrow(std::size_t least, std::size_t most, cudaStream_t stream, lender_t lender);

  bool empty() const noexcept { return parcels_.empty(); }
  std::size_t bytes() const;
  std::size_t graph_bytes() const;

 private:
  struct parcel_t {
    std::vector<range_t> ranges;
    fences_t fences;
  };

  backend_t& backend_;
  stream_order_t& order_;
  std::list<parcel_t> parcels_;  // The oldest first.
};

}  // namespace gantry::detail
