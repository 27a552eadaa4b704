#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <gantry/context/device.hpp>
#include <gantry/context/memory_space.hpp>

namespace gantry {

/// All that the allocators ask of one device, so that a simulated one can stand in. Thread-safe. A call works
/// whichever device is current, and never disturbs a capture on a stream that it was not given.
/// Exhaustion gives null or false, and any other failure throws `cuda_error_t`.
class backend_t {
 public:
  backend_t() = default;
  backend_t(const backend_t&) = delete;
  backend_t& operator=(const backend_t&) = delete;
  virtual ~backend_t() = default;

  virtual int device() const = 0;
  virtual std::size_t total_bytes() const = 0;
  virtual std::size_t free_bytes() = 0;
  /// The other visible devices that can reach this one's memory.
  virtual std::vector<int> peers() = 0;
  /// The other devices that the process has opened. Even one that is no peer may copy this one's memory.
  virtual std::vector<std::shared_ptr<backend_t>> other_devices() { return {}; }
  /// Runs code that calls CUDA by itself, such as a user's, under the same two guarantees.
  virtual void run_on_device(const std::function<void()>& call) = 0;

  virtual void* alloc(std::size_t bytes, memory_space_t space) = 0;
  /// May wait for the device.
  virtual void free(void* block, memory_space_t space) = 0;

  /// The unit of virtual memory, or 0 where there is none.
  virtual std::size_t granularity() = 0;
  virtual void* reserve(std::size_t bytes) = 0;
  virtual void unreserve(void* address, std::size_t bytes) noexcept = 0;
  /// Puts new memory under reserved addresses, for this device and `peers` to use. It leaves out a peer that
  /// the driver refuses, as it does past its limit on their number.
  virtual bool map(void* address, std::size_t bytes, std::span<const int> peers) = 0;
  /// Frees what one `map` made. It does not wait for work that uses the memory.
  virtual void unmap(void* address, std::size_t bytes) = 0;

  /// A non-blocking stream.
  virtual cudaStream_t create_stream() = 0;
  virtual void destroy_stream(cudaStream_t stream) noexcept = 0;
  virtual void synchronize(cudaStream_t stream) = 0;
  /// Unique to the stream for the life of the process, as its handle is not. Asking ruins its capture.
  virtual std::uint64_t stream_id(cudaStream_t stream) = 0;
  /// False, with nothing done, if a capture is known to forbid it. It ruins any other capture.
  virtual bool synchronize_device() = 0;
  /// Waits for all work that is queued on the device, and harms no capture.
  virtual void drain() = 0;

  virtual cudaEvent_t create_event() = 0;
  /// For a stream of another device, on which any other event gives `cudaErrorInvalidResourceHandle`.
  virtual cudaEvent_t create_event_for(cudaStream_t stream) = 0;
  virtual void destroy_event(cudaEvent_t event) noexcept = 0;
  /// These two give false, with nothing done, for the legacy stream while a capture bars its use.
  virtual bool record(cudaEvent_t event, cudaStream_t stream) = 0;
  virtual bool enqueue_wait(cudaStream_t stream, cudaEvent_t event) = 0;
  /// Throws `cudaErrorCapturedEvent` for an event that was recorded in a capture.
  virtual bool is_done(cudaEvent_t event) = 0;
  virtual void wait(cudaEvent_t event) = 0;
  /// Whether the event was done in that time.
  virtual bool wait_for(cudaEvent_t event, std::chrono::milliseconds time);
  /// Records `event` behind the work on every stream. False if it cannot. It ruins any capture.
  virtual bool record_device(cudaEvent_t /*event*/) { return false; }

  /// The only call on an attached stream's warm path.
  virtual bool is_capturing(cudaStream_t stream) = 0;
  /// Unique to the capture under way on `stream`. 0 if there is none, or it can no longer make a graph.
  virtual std::uint64_t capture_id(cudaStream_t stream) = 0;
  /// The nodes that the next one captured on `stream` will depend on.
  virtual std::vector<cudaGraphNode_t> capture_frontier(cudaStream_t stream) = 0;
  virtual std::vector<cudaGraphNode_t> dependencies(cudaGraphNode_t node) = 0;
  /// As `detail::on_graph_release`.
  virtual void on_graph_release(cudaStream_t stream, std::function<void()> released) = 0;
  /// Leaves time for those calls, which no CUDA call can wait for.
  virtual void sleep(std::chrono::microseconds time) = 0;

  /// Both run on `stream`, and wait for it.
  virtual void fill(void* address, std::size_t bytes, std::byte value, cudaStream_t stream) = 0;
  virtual void read(std::span<std::byte> out, const void* address, cudaStream_t stream) = 0;
};

/// The device that an allocator serves: an ordinal, `current_device`, or a backend that stands in for one.
struct backend_ref_t : std::shared_ptr<backend_t> {
  // NOLINTBEGIN(google-explicit-constructor): callers pass the ordinal or the backend itself.
  backend_ref_t(int device = current_device);
  template <std::derived_from<backend_t> Backend>
  backend_ref_t(std::shared_ptr<Backend> backend) : shared_ptr(std::move(backend)) {}
  // NOLINTEND(google-explicit-constructor)
};

}  // namespace gantry
