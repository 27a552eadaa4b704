#pragma once

#include <memory>
#include <string>

#include <gantry/alloc/pool.hpp>

#include "order/stream_order.hpp"

namespace gantry::detail {

struct request_t {
  std::size_t bytes;
  memory_space_t space;
  cudaStream_t stream;       ///< Canonical.
  std::uint64_t client = 0;  ///< See `pool_t::alloc_for`.
};

/// How far an allocator goes to serve a request.
enum class effort_t {
  no_wait,  // The host does not wait.
  wait,     // It waits for as much work as it must, and the allocator's other threads go on meanwhile.
  all,      // It waits for all work on freed memory, and keeps them out so that they cannot take it first.
};

/// What pools and sources share: a lock, stream order, the loop that reclaims memory, and a life that
/// outlasts the allocator for as long as a graph holds its memory. The lock is held in every virtual call.
class core_t {
 public:
  core_t(const core_t&) = delete;
  core_t& operator=(const core_t&) = delete;
  virtual ~core_t();

  /// Enrols a new core. Dropping the last copy of the result retires it: it gives back what it can, and is
  /// kept and tried again until that is all. A graph's own callback could not do it, since it may not call
  /// CUDA.
  template <class Core>
  static std::shared_ptr<Core> enrol(const std::shared_ptr<Core>& core) {
    return {enrol_base(core), core.get()};
  }

  /// Trims every pool and source on `device`, dead ones too. It does nothing if one of them is the caller.
  static void trim_all(int device) noexcept;

  /// The one reclaim loop. Throws `out_of_memory_t` when it has run out of remedies. With less than all
  /// effort it tries none of those, and gives null.
  void* alloc(const request_t& request, effort_t most = effort_t::all);
  void trim();
  void set_shortage_handler(shortage_handler_t handler);

  const std::shared_ptr<backend_t> backend;
  alignas(64) owned_mutex_t mutex;  // The warm path reads `backend`, so they are a cache line apart.
  stream_order_t order;

  /// 0 if that effort was not enough.
  virtual address_t take(const request_t& request, effort_t effort, lock_t& lock) = 0;
  /// Waits for work on freed memory, and gives back all that is idle.
  virtual void give_back(lock_t* lock) = 0;
  /// Treats every live block as freed behind `fence`, and every stream as gone.
  virtual void abandon(const fence_ptr_t& fence) = 0;
  /// After `abandon` and `give_back`. False if something is still held.
  virtual bool close() = 0;
  /// The freed bytes that wait for graphs.
  virtual std::size_t graph_bytes() const = 0;
  virtual allocator_stats_t stats(memory_space_t space) = 0;
  /// Says where the memory that is not live is.
  virtual std::string whereabouts(memory_space_t /*space*/) { return {}; }

 protected:
  explicit core_t(std::shared_ptr<backend_t> device) : backend(std::move(device)), order(*backend) {}

 private:
  static std::shared_ptr<void> enrol_base(std::shared_ptr<core_t> core);
  static bool wind_up(int device) noexcept;
  bool try_to_close() noexcept;
  bool wait_for_graphs();

  shortage_handler_t handler_;
};

}  // namespace gantry::detail
