#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "backing/backing.hpp"
#include "order/quarantine.hpp"
#include "pool/annotations.hpp"
#include "pool/heaps.hpp"

namespace gantry::detail {

/// A pool's memory in one space, and its slow path. The pool's mutex guards it. Each reserved byte is in one
/// of four places:
///
///   a shard       live, or free for that shard's stream
///   loose        live, and in no shard: pinned, managed, captured, declared, or on an unattached stream
///   quarantine   freed, with work that may still touch it
///   idle         free for anyone, the CPU included
class arena_t {
 public:
  /// `shards` stays empty except for device memory. `annotations` may be null.
  arena_t(memory_space_t space, backend_t& backend, stream_order_t& order, shards_t& shards,
          std::unique_ptr<backing_t> backing, annotations_t* annotations);

  /// 0 when memory has run out. It may unlock `lock` while it waits.
  address_t alloc(std::size_t bytes, cudaStream_t stream, std::unique_lock<std::mutex>& lock);
  /// False if no live block starts at `block`.
  bool free(address_t block, cudaStream_t stream);
  /// Makes a live block loose, which keeps its free off the warm path. False if there is none.
  bool loosen(address_t block);

  void open_shard(cudaStream_t stream);
  void close_shard(cudaStream_t stream);

  void trim(std::unique_lock<std::mutex>& lock);
  /// Treats every live block as freed, and every stream as gone.
  void abandon(const fences_t& fences);
  /// Gives everything back. False if something is still held.
  bool close();

  allocator_stats_t stats();
  /// Says where the memory that is not live is.
  std::string whereabouts() const;

 private:
  struct request_t {
    std::size_t size;
    cudaStream_t stream;
    /// Whether the stream's order protects the block. The CPU is outside it, and so is a graph, which may be
    /// launched on any stream. Those two get only idle memory.
    bool ordered;
  };
  enum class need_t { mild, pressing };

  address_t find_memory(const request_t& request, std::unique_lock<std::mutex>& lock);
  address_t reuse(const request_t& request, need_t need);
  address_t grow(const request_t& request);
  address_t from_idle(const request_t& request);
  address_t borrow(const request_t& request, quarantine_t::lender_t lender);
  address_t hand_out(const request_t& request, range_t range);
  void raid(const request_t& request, need_t need);
  void drain(std::unique_lock<std::mutex>* lock, cudaStream_t caller = nullptr);
  void collect();
  void update_peak();

  shard_t* shard_of(const request_t& request) const {
    return request.ordered ? shards_.find(request.stream) : nullptr;
  }
  std::size_t piece_for(const request_t& request) const;
  void add_loose(range_t block);
  std::vector<range_t> empty_shard(shard_t& shard);

  memory_space_t space_;
  backend_t& backend_;
  stream_order_t& order_;
  shards_t& shards_;
  std::unique_ptr<backing_t> backing_;
  annotations_t* annotations_;
  quarantine_t quarantine_;
  std::unordered_map<address_t, std::size_t> loose_;
  std::size_t loose_bytes_ = 0;
  std::size_t loose_allocations_ = 0;
  std::size_t peak_live_ = 0;
  placement_t idle_;
};

}  // namespace gantry::detail
