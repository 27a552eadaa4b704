#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "order/lock.hpp"
#include "streams.hpp"

namespace gantry::detail {

class stream_order_t;

/// Stands for work that may touch memory: what a stream had queued at some moment, or a graph's launches.
struct fence_t {
  /// In the order of how hard each is to get past.
  enum class state_t {
    passed,
    recorded,    // An event stands for the work.
    deferred,    // The stream is attached, and an event will be recorded when that is possible.
    undeclared,  // Any stream may have work on what this one freed, which binds all but this one.
    orphaned,    // The stream is out of reach, so only a wait for the whole device will do.
    graph,       // It passes once the graph and all its instances are gone and idle.
  };

  fence_t(stream_order_t& owner, state_t first) : order(owner), state(first) {}
  fence_t(const fence_t&) = delete;
  fence_t& operator=(const fence_t&) = delete;
  ~fence_t();

  stream_order_t& order;
  state_t state;
  std::uint64_t serial = 0;  ///< When it was made or recorded, among all of its order's.
  stream_key_t stream = 0;
  cudaEvent_t event = nullptr;
  bool is_foreign = false;                        ///< Whether the event is another device's.
  std::vector<std::function<void()>> on_release;  ///< A graph's run in `poll_graphs`.
};

using fence_ptr_t = std::shared_ptr<fence_t>;
using fences_t = std::vector<fence_ptr_t>;

/// What is known of the work on one live block.
struct uses_t {
  stream_key_t stream = 0;    ///< The one that it was handed out on.
  fences_t fences = {};       // NOLINT(readability-redundant-member-init)
  std::uint64_t capture = 0;  ///< The one that it was handed out in, if any. No earlier work touches it.
};

/// Makes fences, and knows when they have passed. It uses a stream's handle only in a call that was given it,
/// or while the stream is attached. The owner's lock guards it and its fences, which must die first.
class stream_order_t {
 public:
  explicit stream_order_t(backend_t& backend) : backend_(backend) {}
  stream_order_t(const stream_order_t&) = delete;
  stream_order_t& operator=(const stream_order_t&) = delete;
  ~stream_order_t();

  /// `cudaStreamPerThread` names many streams, and is never attached.
  void attach(cudaStream_t stream);
  void detach(cudaStream_t stream);
  /// How many `attach` calls have had no `detach` yet. A cache has one.
  int attachments(cudaStream_t stream) const;
  /// Drops every attachment, without a touch of the streams. Returns a fence behind all work on the device.
  fence_ptr_t abandon();

  /// A fence behind the work on `stream` so far, made without a call to CUDA.
  fence_ptr_t defer(cudaStream_t stream);
  /// A fence behind all work on the device so far.
  fence_ptr_t orphan() { return make_fence(fence_t::state_t::orphaned, 0); }
  /// A fence behind the work on every stream of every device so far, for memory that `stream` has freed.
  fence_ptr_t undeclared(stream_key_t stream);
  /// Gives it an event, unless a capture is in the way. If this throws, the fence is as good as it was.
  void record(fence_t& fence, cudaStream_t stream);
  /// The fence of an event that the caller has recorded.
  fence_ptr_t adopt(cudaEvent_t event, stream_key_t stream);
  void recycle(cudaEvent_t event) noexcept;
  void destroy(cudaEvent_t event) noexcept { backend_.destroy_event(event); }

  /// For a block that is being handed out on `stream`.
  uses_t first_use(cudaStream_t stream, bool capturing);
  /// Adds the work on `stream` so far, and the graph that it is capturing. It may be another device's.
  void declare_use(uses_t& uses, cudaStream_t stream);
  /// What must pass before a block that is now freed on `stream` is idle. No failure of CUDA stops it.
  fences_t last_use(uses_t uses, cudaStream_t stream);

  /// Never waits.
  bool has_passed(fence_t& fence);
  /// Passes the fences of the graphs that have gone.
  void poll_graphs();
  /// Waits on the host for all but graphs. With `lock`, the owner's other threads go on meanwhile.
  void wait(const fences_t& fences, lock_t* lock);
  /// No fence so far has a higher serial.
  std::uint64_t now() const noexcept { return serial_; }
  /// Says that the whole device has done the work that it had at some time after `now` gave `serial`.
  void note_drain(std::uint64_t serial) noexcept { drained_ = std::max(drained_, serial); }

 private:
  struct attachment_t {
    int count = 0;
    // Its events pass in order: those with serials over `since`, up to `passed`, have.
    std::uint64_t since = 0;
    std::uint64_t passed = 0;
    fence_ptr_t deferred;
  };
  struct inbox_t;

  fence_ptr_t make_fence(fence_t::state_t state, stream_key_t stream);
  fence_ptr_t graph_of(cudaStream_t stream, std::uint64_t capture);
  /// True if some of the work is from before a capture.
  bool add_use(uses_t& uses, cudaStream_t stream);
  void query(fence_t& fence);
  void prune(fences_t& fences);

  backend_t& backend_;
  std::vector<cudaEvent_t> spare_events_;
  std::unordered_map<stream_key_t, attachment_t> attached_;
  std::unordered_map<std::uint64_t, fence_ptr_t> graphs_;  // By capture.
  std::shared_ptr<inbox_t> inbox_;
  bool spans_devices_ = false;  // Whether a wait for the whole device must take in the other devices.
  std::uint64_t serial_ = 0;
  std::uint64_t drained_ = 0;  // The serial as the last wait for the whole device began.
};

}  // namespace gantry::detail
