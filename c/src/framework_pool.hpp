#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/backend.hpp>

namespace gantry::detail {

/// Gives an allocator the rules that PyTorch's own has, and that programs rely on. Thread-safe.
///
///   - A block is freed on the stream that it was allocated on.
///   - A recorded stream counts up to the free, and not just up to the call that recorded it.
///   - What a capture allocates belongs to a graph pool, which several graphs may share. A block freed there
///     serves later requests of that pool on the same stream, and nothing else while any of the graphs lives.
class framework_pool_t {
 public:
  using graph_pool_id_t = std::pair<unsigned long long, unsigned long long>;
  using stream_filter_t = std::function<bool(cudaStream_t)>;

  framework_pool_t(std::shared_ptr<allocator_t> allocator, backend_ref_t device);
  ~framework_pool_t();
  framework_pool_t(const framework_pool_t&) = delete;
  framework_pool_t& operator=(const framework_pool_t&) = delete;

  void* alloc(std::size_t bytes, cudaStream_t stream);
  /// These two give false, with nothing done, if no live block starts at `block`.
  bool free(void* block);
  bool record_stream(void* block, cudaStream_t stream);
  /// Attaches a stream for good.
  void keep_stream(cudaStream_t stream);

  /// Until `end_capture`, captured requests on the streams that `filter` picks go to that graph pool.
  void begin_capture(graph_pool_id_t id, stream_filter_t filter);
  void end_capture(graph_pool_id_t id);
  /// Answers one `begin_capture`, when its graph goes.
  void release_graph(graph_pool_id_t id);

  /// Does nothing during a capture that has allocated or freed, which a wait for the device would ruin.
  void trim();

  allocator_t& allocator() const noexcept { return *allocator_; }

 private:
  using spare_key_t = std::pair<cudaStream_t, std::size_t>;

  struct graph_pool_t {
    int graphs = 0;       // Neither released nor known to have failed.
    bool shared = false;  // The allocator ties a block only to the graph that first had it.
    bool dissolved = false;
    std::multimap<spare_key_t, void*> spare;
    std::vector<void*> spent;  // Freed, but with work on other streams.
  };
  struct block_t {
    std::size_t bytes = 0;
    cudaStream_t stream = nullptr;
    std::vector<cudaStream_t> recorded;
    std::shared_ptr<graph_pool_t> owner;
  };
  struct capture_t {
    bool is_own() const noexcept { return thread == std::this_thread::get_id(); }

    graph_pool_id_t id;
    stream_filter_t filter;
    std::shared_ptr<graph_pool_t> pool;
    cudaStream_t stream = nullptr;  // One of its streams, once a call has named one.
    std::thread::id thread = std::this_thread::get_id();
  };

  std::shared_ptr<graph_pool_t> capturing_pool(cudaStream_t stream);
  void drop_failed_captures(const std::function<bool(const capture_t&)>& is_over = {});
  bool is_any_capturing();
  static void* take_spare(block_t& block);
  void* alloc_fresh(std::size_t bytes, cudaStream_t stream);
  void dissolve(graph_pool_t& pool);
  bool await_readers();
  bool dissolve_released();

  const std::shared_ptr<allocator_t> allocator_;
  const std::shared_ptr<backend_t> device_;
  std::mutex mutex_;
  std::unordered_map<void*, block_t> live_;
  std::list<capture_t> captures_;  // A list, so that a drop that throws leaves none to drop twice.
  std::map<graph_pool_id_t, std::shared_ptr<graph_pool_t>> graph_pools_;
  std::vector<void*> stranded_;  // Dead graphs' outputs that were freed during a capture.
};

}  // namespace gantry::detail
