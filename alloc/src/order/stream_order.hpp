#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include <gantry/alloc/backend.hpp>
#include <gantry/context/error.hpp>

#include "range.hpp"

namespace gantry::detail {

/// One handle for the legacy stream, whichever way the caller spells it.
inline cudaStream_t canonical(cudaStream_t stream) noexcept {
  return stream == nullptr ? cudaStreamLegacy : stream;
}

/// False if CUDA failed.
bool attempt(auto call) {
  try {
    call();
    return true;
  } catch (const cuda_error_t&) {
    return false;
  }
}

/// Whether `stream` is known not to be capturing. For `free`, which may not throw.
inline bool is_surely_eager(backend_t& backend, cudaStream_t stream) noexcept {
  try {
    return !backend.is_capturing(stream);
  } catch (const std::exception&) {
    return false;
  }
}

/// Stands for the work that was queued on a stream at some moment.
struct fence_t {
  enum class state_t {
    unrecorded,  // The stream is attached, and an event will be recorded when that is possible.
    recorded,
    orphaned,  // The stream is out of reach, so only a wait for the whole device will do.
    passed,
  };

  /// Whether this is the stream that `handle` names on this thread. A dead stream's reused handle matches.
  bool is_on(cudaStream_t handle) const noexcept {
    return stream == handle && (handle != cudaStreamPerThread || thread == std::this_thread::get_id());
  }
  bool held_by_graph() const noexcept { return graph_lives && graph_lives->load(); }
  /// Whether an event stands for all of its work.
  bool is_event() const noexcept { return state == state_t::recorded && !held_by_graph(); }

  cudaStream_t stream = nullptr;
  std::thread::id thread = std::this_thread::get_id();
  state_t state = state_t::unrecorded;
  cudaEvent_t event = nullptr;
  /// Set if the stream was capturing: the graph's launches are part of the work too.
  std::shared_ptr<const std::atomic<bool>> graph_lives;
};

using fences_t = std::vector<std::shared_ptr<fence_t>>;

/// Knows which work may still touch a freed block. It uses a stream's handle only in a call that was given
/// it, or while the stream is attached. The owner's lock guards it and its fences, which must die first.
class stream_order_t {
 public:
  explicit stream_order_t(backend_t& backend) : backend_(backend) {}
  stream_order_t(const stream_order_t&) = delete;
  stream_order_t& operator=(const stream_order_t&) = delete;
  ~stream_order_t();

  /// True for a stream's first `attach`. `cudaStreamPerThread` names many streams, and is never attached.
  bool attach(cudaStream_t stream);
  /// Whether the next `detach` is the stream's last.
  bool is_attached_once(cudaStream_t stream) const;
  void detach(cudaStream_t stream);
  /// Drops every attachment and note, without a touch of the streams. Returns what must pass before the
  /// blocks that were never freed are idle.
  fences_t abandon();

  /// A fence behind the work on `stream` so far. No failure of CUDA stops it.
  std::shared_ptr<fence_t> mark(cudaStream_t stream);
  /// The same for memory that was freed before any capture now under way, whose graph does not hold it.
  std::shared_ptr<fence_t> mark_eager(cudaStream_t stream) { return place(new_fence(stream)); }

  /// Ties a block that was handed out in a capture to the graph. `idle` says that no earlier work touches it.
  void note_captured(address_t block, cudaStream_t stream, bool idle);
  void note_use(address_t block, cudaStream_t stream);
  bool has_notes(address_t block) const { return notes_.contains(block); }
  /// What must pass before a block that is now freed on `stream` is idle. Its notes are used up.
  fences_t fences_for(address_t block, cudaStream_t stream);

  /// Never waits.
  bool has_passed(fence_t& fence);
  /// The same, but it polls for some microseconds, which an event may take even on an idle stream.
  bool passes_soon(fence_t& fence);

  /// False where a capture is known of, which such a wait would ruin.
  bool may_wait_for_device(cudaStream_t caller);
  /// Waits for all but the work of graphs and of streams that are now capturing. With `lock`, the owner's
  /// other threads go on meanwhile. `caller` is the stream of the call that waits, if it has one.
  void wait(const fences_t& fences, std::unique_lock<std::mutex>* lock, cudaStream_t caller);

 private:
  struct attachment_t {
    int count = 0;
    std::vector<std::weak_ptr<fence_t>> unrecorded;
  };
  struct notes_t {
    fences_t uses;
    std::uint64_t only_capture = 0;  // No work from before this capture touches the block.
  };

  std::shared_ptr<fence_t> new_fence(cudaStream_t stream);
  std::shared_ptr<const std::atomic<bool>> watch_graph(cudaStream_t stream, std::uint64_t capture);
  std::shared_ptr<fence_t> place(std::shared_ptr<fence_t> fence);
  void try_record(fence_t& fence);

  backend_t& backend_;
  std::vector<cudaEvent_t> spare_events_;
  std::unordered_map<cudaStream_t, attachment_t> attached_;
  std::unordered_map<address_t, notes_t> notes_;
  std::map<std::uint64_t, std::shared_ptr<const std::atomic<bool>>> graphs_;
};

}  // namespace gantry::detail
