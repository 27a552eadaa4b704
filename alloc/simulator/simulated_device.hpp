#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include <gantry/alloc/backend.hpp>

#include "order/vector_clock.hpp"
#include "range.hpp"

namespace gantry::sim {

struct device_options_t {
  std::size_t total_bytes = std::size_t{80} << 30;
  std::size_t granularity = 2 * detail::mebibyte;  ///< 0 for a device with no virtual memory.
  int peers = 0;                                   ///< How many of the devices after it can reach it.
  int ordinal = 0;  ///< Devices of different ordinals share no address or stream.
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
  /// As if the queued work were waiting for the program, so that every `wait_for` runs out of time.
  bool is_stuck = false;
  std::vector<std::shared_ptr<backend_t>> neighbours;  ///< What `other_devices` gives.

  // What a program does.
  /// Queues work that uses the bytes, or adds it to the stream's capture as a node.
  void touch(const void* block, std::size_t bytes, cudaStream_t stream);
  /// Checks a block that was just handed out: no graph holds it, and all unfinished work on it comes before
  /// `stream`'s next. With no stream, as for the CPU, there may be none. Nor may there be in a capture, whose
  /// own nodes may use the block only if the next node depends on them.
  void claim(const void* block, std::size_t bytes, std::optional<cudaStream_t> stream);
  /// Makes `stream` wait for the work on `other` so far. If that is capturing, `stream` joins its capture.
  void follow(cudaStream_t stream, cudaStream_t other);
  /// Finishes a stream's oldest operations, and all that they wait for.
  void advance(cudaStream_t stream, std::size_t operations);
  void begin_capture(cudaStream_t stream);
  /// As cudaStreamUpdateCaptureDependencies, which can start a parallel branch on one stream.
  void set_frontier(cudaStream_t stream, std::vector<cudaGraphNode_t> nodes);
  /// Ends it for every stream that has joined it.
  virtual graph_id_t end_capture(cudaStream_t stream);
  void launch(graph_id_t graph, cudaStream_t stream);
  void destroy_graph(graph_id_t graph);
  /// A stream of another device. It takes only its own events, and no wait for this device covers it.
  cudaStream_t create_foreign_stream();
  /// Whether the kernels of `peer` may use the mapped bytes.
  bool is_mapped_for(int peer, const void* block, std::size_t bytes) const;

  std::vector<std::string> faults() const;
  /// Memory, addresses, streams and events that have not been given back.
  std::size_t resources() const;
  std::size_t host_waits() const;

  int device() const override { return options_.ordinal; }
  std::size_t total_bytes() const override { return options_.total_bytes; }
  std::size_t free_bytes() override;
  std::vector<int> peers() override;
  std::vector<std::shared_ptr<backend_t>> other_devices() override { return neighbours; }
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
  std::uint64_t stream_id(cudaStream_t stream) override;
  bool synchronize_device() override;
  void drain() override;
  cudaEvent_t create_event() override;
  cudaEvent_t create_event_for(cudaStream_t stream) override;
  void destroy_event(cudaEvent_t event) noexcept override;
  bool record(cudaEvent_t event, cudaStream_t stream) override;
  bool enqueue_wait(cudaStream_t stream, cudaEvent_t event) override;
  bool is_done(cudaEvent_t event) override;
  void wait(cudaEvent_t event) override;
  bool wait_for(cudaEvent_t event, std::chrono::milliseconds time) override;
  bool record_device(cudaEvent_t event) override;
  bool is_capturing(cudaStream_t stream) override;
  std::uint64_t capture_id(cudaStream_t stream) override;
  std::vector<cudaGraphNode_t> capture_frontier(cudaStream_t stream) override;
  std::vector<cudaGraphNode_t> dependencies(cudaGraphNode_t node) override;
  void on_graph_release(cudaStream_t stream, std::function<void()> released) override;
  void sleep(std::chrono::microseconds /*time*/) override {}

 private:
  using address_t = detail::address_t;
  using range_t = detail::range_t;
  using clock_t = detail::vector_clock_t;
  using nodes_t = std::vector<cudaGraphNode_t>;

  /// A point on one stream. Those between two of its waits share the clock of what it has waited for.
  struct moment_t {
    std::uint32_t of(std::size_t other) const { return other == stream ? count : awaited->of(other); }
    void add_to(clock_t& clock) const;
    void join(const moment_t& other);

    std::size_t stream = 0;
    std::uint32_t count = 0;
    std::shared_ptr<const clock_t> awaited = std::make_shared<clock_t>();
  };
  struct stream_t {
    moment_t now;
    std::deque<moment_t> unfinished;
    std::uint64_t id = 0;
    bool is_foreign = false;
    graph_id_t capture = 0;
    nodes_t frontier;
  };
  struct event_t {
    std::optional<moment_t> moment;
    bool is_foreign = false;
    graph_id_t capture = 0;
    bool queried = false;  // The first query says "not yet", as it may even on an idle stream.
  };
  struct node_t {
    range_t range;
    nodes_t dependencies;
  };
  struct graph_t {
    nodes_t nodes;
    std::vector<stream_t*> streams;  // While it is being captured.
    std::vector<std::function<void()>> on_release;
    std::optional<moment_t> last_launch;
  };
  /// An operation of a stream, or a node of a graph.
  struct access_t {
    range_t range;
    std::size_t stream = 0;
    std::uint32_t operation = 0;
    graph_id_t graph = 0;
    cudaGraphNode_t node = nullptr;
  };
  struct memory_t {
    std::size_t size;
    memory_space_t space;
    bool mapped;
    std::set<int> peers = {};  // NOLINT(readability-redundant-member-init)
  };

  std::unique_lock<std::mutex> enter(std::string_view call);
  void require(bool holds, const char* fault);
  stream_t& new_stream();
  stream_t& stream_of(cudaStream_t handle);
  event_t& usable_event(cudaEvent_t handle);
  void queue(range_t range, stream_t& stream);
  bool is_over(const std::optional<moment_t>& moment) const;
  void finish(const std::optional<moment_t>& moment);
  void finish_device();
  bool precedes(cudaGraphNode_t node, nodes_t frontier) const;
  std::vector<access_t>& accesses_near(address_t region);
  void note(const access_t& access);
  void require_backed(range_t range);
  void require_clear(range_t range, const stream_t* stream, const char* fault);
  bool add_memory(address_t address, const memory_t& memory);
  void remove_memory(address_t address, const memory_t& memory);

  device_options_t options_;
  mutable std::mutex mutex_;
  std::vector<std::string> faults_;
  std::size_t host_waits_ = 0;

  clock_t done_;
  std::deque<stream_t> streams_;
  std::deque<stream_t*>
      dead_streams_;  // Their work goes on. Once it is done, their place in the clocks is free.
  std::map<std::pair<cudaStream_t, std::thread::id>, stream_t*> built_in_;
  std::unordered_map<cudaStream_t, stream_t*> handles_;
  std::unordered_map<cudaEvent_t, event_t> events_;
  std::unordered_map<graph_id_t, graph_t> graphs_;
  std::list<graph_t> destroyed_graphs_;  // Those whose last launch is not done.
  std::unordered_map<cudaGraphNode_t, node_t> nodes_;
  std::uint64_t last_id_ = 0;

  std::unordered_map<address_t, std::vector<access_t>> accesses_;  // By each region that they reach into.
  std::map<address_t, memory_t> memory_;
  std::map<address_t, std::size_t> reservations_;
  std::list<std::pair<range_t, std::byte>> fills_;  // The oldest first.
  std::map<memory_space_t, std::size_t> used_;
  address_t next_address_ = (address_t{1} << 40) + (static_cast<address_t>(options_.ordinal) << 52);
};

}  // namespace gantry::sim
