#pragma once

#include <chrono>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <gantry/alloc.hpp>

#include "simulated_device.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"

namespace gantry::test {

inline constexpr std::size_t mib = std::size_t{1} << 20;

/// The most that the manual lets a pool reserve in one space.
constexpr std::size_t bound(std::size_t peak_live) { return peak_live + peak_live / 4 + 256 * mib; }

inline std::size_t peak_reserved(pool_t& pool, memory_space_t space = memory_space_device) {
  return pool.stats(space).peak_reserved;
}

/// The run's device, so that one test serves both targets. On the GPU a race shows as wrong data. On the
/// simulated device it is a fault, and the rig fails the test for any fault or leak when it dies.
class rig_t {
 public:
  rig_t();
  rig_t(const rig_t&) = delete;
  rig_t& operator=(const rig_t&) = delete;
  ~rig_t();

  /// Holds back what is queued on `stream` from now on. A call that waits gets through after `limit`.
  void stall(cudaStream_t stream, std::chrono::milliseconds limit = std::chrono::milliseconds(50));
  /// Whether no call has waited for the stalled stream.
  bool is_stalled() const;
  /// Ends the stall, and waits for all work.
  void finish();

  void write(void* block, std::size_t bytes, unsigned char value, cudaStream_t stream) const;
  void copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) const;
  /// Whether every byte is `value` once `stream` is done; on the simulated device, whether nothing has raced.
  bool holds(const void* block, std::size_t bytes, unsigned char value, cudaStream_t stream) const;

  /// Makes `stream` wait for the work on `other` so far, and join its capture if there is one.
  void follow(cudaStream_t stream, cudaStream_t other) const;

  /// Launches the graph on a stream. Dropping it destroys the graph.
  using graph_t = std::function<void(cudaStream_t)>;
  graph_t capture(cudaStream_t stream, const std::function<void()>& work) const;

  std::shared_ptr<sim::device_t> simulator;  ///< Null on the GPU.
  backend_ref_t device;

 private:
  std::optional<stall_t> stall_;
  std::size_t waits_before_stall_ = 0;
};

/// A stream of the rig's, and an allocator to use on it.
class stream_t {
 public:
  stream_t(const rig_t& rig, allocator_t& allocator, bool attached = true);
  stream_t(const stream_t&) = delete;
  stream_t& operator=(const stream_t&) = delete;
  ~stream_t();

  operator cudaStream_t() const { return handle_; }  // NOLINT(google-explicit-constructor)

  void* alloc(std::size_t bytes, memory_space_t space = memory_space_device) const;
  /// A device block, with a write of `value` to all of it queued.
  void* written(std::size_t bytes, unsigned char value) const;
  void free(void* block, memory_space_t space = memory_space_device) const {
    allocator_.free(block, space, handle_);
  }

 private:
  const rig_t& rig_;
  allocator_t& allocator_;
  bool attached_;
  cudaStream_t handle_;
};

inline std::deque<stream_t> make_streams(const rig_t& rig, pool_t& pool, int count, bool attached = true) {
  std::deque<stream_t> streams;
  for (int i = 0; i < count; ++i) streams.emplace_back(rig, pool, attached);
  return streams;
}

/// How often `work` makes each call to the simulated device.
std::map<std::string, int> calls_of(const rig_t& rig, const std::function<void()>& work);

/// Runs `work` while `stream` captures from its call number `begin` to the simulated device, for `length`
/// calls.
void with_capture_during(const rig_t& rig, cudaStream_t stream, int begin, int length,
                         const std::function<void()>& work);

/// A file that goes with its scope.
struct scratch_file_t {
  explicit scratch_file_t(const std::string& contents);
  scratch_file_t(const scratch_file_t&) = delete;
  scratch_file_t& operator=(const scratch_file_t&) = delete;
  ~scratch_file_t();

  std::filesystem::path path;
};

/// What the process has from malloc.
std::size_t host_bytes_in_use();

/// Runs `work(0)` to `work(count - 1)` at once, and passes on their exceptions.
void in_threads(unsigned count, const std::function<void(unsigned)>& work);

/// Whether `condition` holds within a few seconds. CUDA tells of a graph's end from a thread of its own.
bool eventually(const std::function<bool()>& condition);

}  // namespace gantry::test
