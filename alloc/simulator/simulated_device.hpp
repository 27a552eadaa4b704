#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <gantry/alloc/backend.hpp>

#include "moment.hpp"
#include "range.hpp"

namespace gantry::sim {

struct device_options_t {
  std::size_t total_bytes = std::size_t{80} << 30;
  std::size_t granularity = 2 * detail::mebibyte;  ///< 0 for a device with no virtual memory.
};

/// A device with addresses but no memory, whose streams and events are logical clocks. Queued work stays
/// unfinished until `advance` or a wait on the host, so every stream is stalled unless told otherwise.
/// What would be a race, a fault or a ruined capture on a real device is listed in `faults`.
class device_t : public backend_t {
 public:
  using graph_id_t = std::uint64_t;

  explicit device_t(device_options_t options = {}) : options_(options) {}

  /// Runs at the start of each call that can fail, with no lock held. It may throw in the call's stead.
  std::function<void(std::string_view call)> before_call;

  // What a program does.
  /// Queues work that uses the bytes, or adds it to the stream's capture.
  void touch(const void* block, std::size_t bytes, cudaStream_t stream);
  /// Checks a block that was just handed out: no graph holds it, and all unfinished work on it comes before
  /// `stream`'s next. With no stream, as for the CPU, there may be none.
  void claim(const void* block, std::size_t bytes, std::optional<cudaStream_t> stream);
  /// Finishes a stream's oldest operations, and all that they wait for.
  void advance(cudaStream_t stream, std::size_t operations);
  void begin_capture(cudaStream_t stream);
  graph_id_t end_capture(cudaStream_t stream);
  void launch(graph_id_t graph, cudaStream_t stream);
  void destroy_graph(graph_id_t graph);

  std::vector<std::string> faults() const;
  /// Memory, addresses, streams and events that have not been given back.
  std::size_t resources() const;
  std::size_t host_waits() const;

  int device() const override { return 0; }
  std::size_t total_bytes() const override { return options_.total_bytes; }
  std::size_t free_bytes() override;
  void run_on_device(const std::function<void()>& call) override { call(); }
  void* alloc(std::size_t bytes, memory_space_t space) override;
  void free(void* block, memory_space_t space) override;
  std::size_t granularity() override { return options_.granularity; }
  void* reserve(std::size_t bytes) override;
  void unreserve(void* address, std::size_t bytes) noexcept override;
  bool map(void* address, std::size_t bytes, std::span<const int> peers) override;
  void unmap(void* address, std::size_t bytes) override;
  void fill(void* address, std::size_t bytes, std::byte value, cudaStream_t stream) override;
  void read(std::span<std::byte> out, const void* address, cudaStream_t stream) override;

  /// Like CUDA, it gives out a destroyed stream's handle again.
  cudaStream_t create_stream() override;
  void destroy_stream(cudaStream_t stream) noexcept override;
  void synchronize(cudaStream_t stream) override;
  bool synchronize_device() override;
  cudaEvent_t create_event() override;
  void destroy_event(cudaEvent_t event) noexcept override;
  bool record(cudaEvent_t event, cudaStream_t stream) override;
  bool enqueue_wait(cudaStream_t stream, cudaEvent_t event) override;
  bool is_done(cudaEvent_t event) override;
  void wait(cudaEvent_t event) override;
  bool is_capturing(cudaStream_t stream) override;
  std::uint64_t capture_id(cudaStream_t stream) override;
  void on_graph_release(cudaStream_t stream, std::function<void()> released) override;
  void sleep(std::chrono::microseconds /*time*/) override {}

 private:
  using address_t = detail::address_t;
  using range_t = detail::range_t;

  struct stream_t {
    std::size_t index = 0;
    moment_t now;
    std::deque<moment_t> unfinished;
    graph_id_t capture = 0;
  };
  struct event_t {
    moment_t moment;
    graph_id_t capture = 0;
    bool queried = false;  // The first query says "not yet", as it does even on an idle stream.
  };
  struct graph_t {
    std::vector<range_t> touches;
    std::vector<std::function<void()>> on_release;
    moment_t last_launch;
    bool capturing = true;
    bool destroyed = false;
  };
  struct access_t {
    range_t range;
    std::size_t stream;
    std::size_t operation;
  };
  struct memory_t {
    std::size_t size;
    memory_space_t space;
    bool mapped;
  };

  std::unique_lock<std::mutex> enter(std::string_view call);
  void require(bool holds, const char* fault);
  stream_t& stream_of(cudaStream_t handle);
  event_t& usable_event(cudaEvent_t handle);
  void queue(range_t range, stream_t& stream);
  void finish(const moment_t& moment);
  void require_backed(range_t range);
  void require_clear(range_t range, const moment_t& horizon, const char* fault);
  bool add_memory(address_t address, const memory_t& memory);
  void remove_memory(address_t address, const memory_t& memory);

  device_options_t options_;
  mutable std::mutex mutex_;
  std::vector<std::string> faults_;
  std::size_t host_waits_ = 0;

  moment_t done_;
  std::deque<stream_t> streams_;  // Dead ones too: their work goes on.
  std::map<std::pair<cudaStream_t, std::thread::id>, stream_t*> built_in_;
  std::map<cudaStream_t, stream_t*> handles_;
  std::map<cudaEvent_t, event_t> events_;
  std::map<graph_id_t, graph_t> graphs_;
  std::uint64_t last_id_ = 0;

  std::vector<access_t> accesses_;
  std::map<address_t, memory_t> memory_;
  std::map<address_t, std::size_t> reservations_;
  std::list<std::pair<range_t, std::byte>> fills_;  // The oldest first.
  std::map<memory_space_t, std::size_t> used_;
  address_t next_address_ = address_t{1} << 40;
};

}  // namespace gantry::sim
