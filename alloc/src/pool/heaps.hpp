#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "placement/placement.hpp"
#include "pool/spin_lock.hpp"

namespace gantry::detail {

/// An attached stream's share of a pool. Its free ranges were idle, or freed on that stream, or waited for
/// by it, so that stream may use any of them at once. No other may, without a fence.
struct shard_t {  // NOLINT(clang-analyzer-optin.performance.Padding): it parts two cache lines.
  shard_t(const walls_t& walls, shard_t* next_in_bucket) : next(next_in_bucket), heap(walls) {}

  // These change only under the pool's mutex, and `stream` only under `lock` too. They have a cache line to
  // themselves, since other streams' look-ups pass through here.
  std::atomic<cudaStream_t> stream = nullptr;  // Null while the shard is vacant.
  shard_t* const next;
  std::size_t lost = 0;       // Bytes that other streams took since it last ran short.
  std::size_t allowance = 0;  // Free bytes that it has been seen to need again.

  alignas(64) spin_lock_t lock;  // Guards `heap`. Only the holder of the pool's mutex takes two.
  placement_t heap;
};

/// Finds a stream's shard without a lock. That is safe because shards are reused, but never destroyed or
/// moved. All but `find` needs the pool's mutex.
class shards_t {
 public:
  /// Without the pool's mutex, check the shard's `stream` again under its lock.
  shard_t* find(cudaStream_t stream) const noexcept { return find(buckets_[bucket_of(stream)], stream); }

  void open(cudaStream_t stream, const walls_t& walls) {
    std::atomic<shard_t*>& bucket = buckets_[bucket_of(stream)];
    shard_t* shard = find(bucket, nullptr);
    if (shard == nullptr) bucket = shard = all_.emplace_back(std::make_unique<shard_t>(walls, bucket)).get();
    open_.push_back(shard);
    shard->lost = shard->allowance = 0;
    shard->stream = stream;
  }

  /// The caller holds the shard's lock, and has emptied it.
  void close(shard_t& shard) {
    shard.stream = nullptr;
    std::erase(open_, &shard);
  }

  const std::vector<shard_t*>& open_shards() const noexcept { return open_; }

  std::size_t allocations() const {
    std::size_t count = 0;
    for (const auto& shard : all_) {
      const std::scoped_lock lock(shard->lock);
      count += shard->heap.allocations();
    }
    return count;
  }

 private:
  static constexpr int bucket_bits = 6;

  static std::size_t bucket_of(cudaStream_t stream) noexcept {
    return hash(address_of(stream), 64 - bucket_bits);
  }

  static shard_t* find(const std::atomic<shard_t*>& bucket, cudaStream_t stream) noexcept {
    shard_t* shard = bucket.load(std::memory_order_acquire);
    while (shard != nullptr && shard->stream.load(std::memory_order_relaxed) != stream) shard = shard->next;
    return shard;
  }

  std::array<std::atomic<shard_t*>, 1 << bucket_bits> buckets_{};
  std::vector<std::unique_ptr<shard_t>> all_;
  std::vector<shard_t*> open_;
};

}  // namespace gantry::detail
