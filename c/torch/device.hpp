#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "framework_pools.hpp"
#include "ledger.hpp"
#include "routes.hpp"

namespace gantry::torch {

/// Shares one device between its pool and the native allocator: which of them serves a request, the memory
/// fraction that caps their sum, and what happens when either runs out. Thread-safe.
class device_t {
 public:
  using native_t = ledger_t::native_t;
  using observer_t = c10::cuda::CUDACachingAllocator::OutOfMemoryObserver;

  device_t(c10::DeviceIndex index, detail::framework_pools_t& pools, native_t& native, history_t& history)
      : ledger(index, native, history),
        routes(index, pools),
        index_(index),
        pools_(pools),
        native_(native),
        history_(history) {}

  /// Whether the pool serves `stream` now. PyTorch never destroys the streams that it made, so the pool may
  /// watch those for a capture.
  bool is_pooled(cudaStream_t stream, bool is_pytorchs) {
    if (stream == cudaStreamPerThread || routes.claims(stream, is_pytorchs)) return false;
    if (is_pytorchs && stream != nullptr) pools_.keep({index_, stream});
    return true;
  }

  void* alloc_pooled(std::size_t bytes, cudaStream_t stream) {
    const context_ptr_t context = history_.gather(RecordContext::STATE);
    if (is_behind_) catch_up();
    const std::uint64_t settled = settled_claims_;
    void* address = nullptr;
    try {
      address = pools_.alloc(bytes, {index_, stream}, detail::client_t::torch, context);
    } catch (const std::bad_alloc& error) {
      ledger.with_statistics(&statistics_t::count_retry);
      // Another thread's claim may have taken room that it did not need.
      const bool was_crowded = claimed_bytes_ > 0 || settled_claims_ != settled;
      if (!was_crowded && !has_lenders()) fail(bytes, stream, error.what());
      return alloc_native(bytes, stream);
    }
    ledger.on_alloc(address, bytes, stream, context);
    return address;
  }

  void* alloc_native(std::size_t bytes, cudaStream_t stream) {
    if (void* const address = try_native(bytes, stream)) return address;
    pools_.trim(index_);
    if (void* const address = try_native(bytes, stream)) return address;
    fail(bytes, stream, "The request went to PyTorch's own allocator, which serves graphs and MemPools");
  }

  /// As on the native allocator, PyTorch's graphs hold no block that is older than their capture. The pool
  /// would give them any that it saw freed on a capturing stream.
  void free(const detail::framework_block_t& block) {
    if (is_behind_) catch_up();
    ledger.on_free(block);
    if (routes.is_empty()) {
      pools_.release(block, block.stream.handle == nullptr || pools_.is_kept(block.stream));
    } else if (!is_recorded_in_capture(block)) {
      pools_.release(block, false);
    } else {
      const std::scoped_lock lock(mutex_);
      deferred_.push_back(block);
      fall_behind();  // The capture may have ended meanwhile.
    }
  }

  /// Frees the blocks whose recorded streams have ended their captures, and so can take an event.
  void release_deferred() {
    std::unique_lock lock(mutex_);
    const auto ready =
        std::ranges::partition(deferred_, std::bind_front(&device_t::is_recorded_in_capture, this));
    const std::vector<detail::framework_block_t> blocks(ready.begin(), ready.end());
    deferred_.erase(ready.begin(), ready.end());
    lock.unlock();
    for (const detail::framework_block_t& block : blocks) pools_.release(block, false);
  }

  /// Says that the native allocator may have changed. The statistics catch up before the pool next does.
  void fall_behind() { is_behind_.store(true, std::memory_order_release); }

  /// Brings the statistics up to date with the native allocator, and leaves the pool the rest of the cap.
  void catch_up() {
    is_behind_ = false;
    release_deferred();
    const std::scoped_lock lock(sharing_);
    ledger.follow_native();
    if (fraction_ == 1) return;
    const std::size_t allowed = allowed_bytes();
    const std::size_t taken = ledger.with_statistics(&statistics_t::native_reserved) + claimed_bytes_;
    pools_.set_limit(index_, allowed - std::min(allowed, taken));
  }

  DeviceStats statistics() {
    catch_up();
    return ledger.with_statistics(&statistics_t::total);
  }

  double fraction() const { return fraction_; }

  void set_fraction(double fraction) {
    if (fraction_.exchange(fraction) < 1 && fraction == 1)
      pools_.set_limit(index_, std::numeric_limits<std::size_t>::max());
    catch_up();
  }

  /// A lender is a `MemPool` whose free blocks serve any request that would otherwise fail.
  void set_lender(c10::MempoolId_t id, bool lends) {
    const std::scoped_lock lock(mutex_);
    if (lends) {
      lenders_.insert(id);
    } else {
      lenders_.erase(id);
    }
  }

  void attach(observer_t observer) {
    const std::scoped_lock lock(mutex_);
    observers_.push_back(std::move(observer));
  }

  ledger_t ledger;
  routes_t routes;

 private:
  bool is_recorded_in_capture(const detail::framework_block_t& block) {
    return std::ranges::any_of(block.recorded, [&](auto stream) { return pools_.may_be_capturing(stream); });
  }

  bool has_lenders() {
    const std::scoped_lock lock(mutex_);
    return !lenders_.empty();
  }

  std::size_t allowed_bytes() {
    return static_cast<std::size_t>(fraction_ * static_cast<double>(pools_.total_bytes(index_)));
  }

  /// Keeps the pool from the room that a native request may take, until the result goes. A lock could not do
  /// that, since the native allocator may wait for Python's.
  std::shared_ptr<void> claim(std::size_t bytes) {
    constexpr std::size_t rounding = std::size_t{20} << 20;  // Of the native allocator's segments.
    const std::size_t most = std::min(bytes, allowed_bytes()) + rounding;
    claimed_bytes_ += most;
    std::shared_ptr<void> claim(nullptr, [this, most](void* /*none*/) {
      const std::scoped_lock lock(sharing_);  // Or the pool's limit might count neither claim nor segment.
      ++settled_claims_;
      claimed_bytes_ -= most;
      fall_behind();
    });
    catch_up();
    const std::scoped_lock lock(sharing_);
    const std::size_t pooled = ledger.with_statistics([](const statistics_t& statistics) {
      return current(statistics.total().reserved_bytes) - statistics.native_reserved();
    });
    const double left =
        fraction_ - static_cast<double>(pooled) / static_cast<double>(pools_.total_bytes(index_));
    native_.setMemoryFraction(std::max(left, 0.0), index_);
    return claim;
  }

  /// Null if it has run out.
  void* try_native(std::size_t bytes, cudaStream_t stream) {
    void* address = nullptr;
    try {
      const std::shared_ptr<void> room = fraction_ < 1 ? claim(bytes) : nullptr;
      address = native_.raw_alloc_with_stream(bytes, stream);
    } catch (const c10::OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch): its figures lack the pool's.
    }
    address == nullptr || fraction_ < 1 ? catch_up() : fall_behind();
    return address;
  }

  /// Libraries that retry with a smaller batch look for the first words of the message.
  [[noreturn]] void fail(std::size_t bytes, cudaStream_t stream, std::string_view detail) {
    using c10::CachingAllocator::format_size;
    const auto [device_free, device_total] = native_.getMemoryInfo(index_);
    ledger.on_failure(bytes, stream, device_free);
    const DeviceStats now = statistics();
    std::unique_lock lock(mutex_);
    const std::vector<observer_t> observers = observers_;
    lock.unlock();
    for (const observer_t& observer : observers) observer(index_, bytes, allowed_bytes(), device_free);
    C10_THROW_ERROR(OutOfMemoryError,
                    c10::str("CUDA out of memory. Tried to allocate ", format_size(bytes), ". GPU ",
                             int{index_}, " has a total capacity of ", format_size(device_total),
                             " of which ", format_size(device_free), " is free. ",
                             fraction_ < 1 ? format_size(allowed_bytes()) + " allowed; " : "", "PyTorch has ",
                             format_size(current(now.allocated_bytes)), " allocated, of ",
                             format_size(current(now.reserved_bytes)), " reserved. ", detail));
  }

  c10::DeviceIndex index_;
  detail::framework_pools_t& pools_;
  native_t& native_;
  history_t& history_;
  std::atomic<bool> is_behind_ = false;
  std::atomic<double> fraction_ = 1;
  std::atomic<std::size_t> claimed_bytes_ = 0;
  std::atomic<std::uint64_t> settled_claims_ = 0;
  std::mutex sharing_;  // Held while either allocator's share of the cap is set.
  std::mutex mutex_;
  std::vector<detail::framework_block_t> deferred_;
  std::set<c10::MempoolId_t> lenders_;
  std::vector<observer_t> observers_;
};

}  // namespace gantry::torch
