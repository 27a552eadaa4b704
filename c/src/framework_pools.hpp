#pragma once

// PyTorch's backend includes this where no other header of Gantry's is installed.

#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace gantry {
struct allocator_stats_t;
class backend_t;
class pool_t;
}  // namespace gantry

namespace gantry::detail {

/// Null is a different stream on each device, so a handle alone does not name one.
struct device_stream_t {
  int device = 0;
  cudaStream_t handle = nullptr;

  friend bool operator==(const device_stream_t&, const device_stream_t&) = default;
};

enum class client_t { c, cupy, torch };

struct framework_block_t {
  /// PyTorch and CuPy round their blocks to this, and so align them to it.
  static constexpr std::size_t unit = 512;
  static constexpr std::size_t size_for(std::size_t bytes) { return (bytes + unit - 1) / unit * unit; }

  void* address = nullptr;
  std::size_t requested = 0;
  device_stream_t stream;
  client_t client = client_t::c;
  pool_t* source = nullptr;
  cudaStream_t cache = nullptr;  ///< What it is freed on outside a capture.
  std::shared_ptr<void> note;    ///< The client's own.
  std::vector<device_stream_t> recorded;
};

/// Another allocator of the process, which reports the pools' memory with its own.
class neighbour_t {
 public:
  virtual ~neighbour_t() = default;
  /// See `chunk_observer_t`.
  virtual void on_chunk(int device, const void* begin, std::size_t bytes, bool held) = 0;
  /// Gives its cached memory back to the driver.
  virtual void give_back() = 0;
};

/// The pools of all devices, under the rules that programs know from PyTorch's allocator. Thread-safe.
///
///   - A block is freed by its address alone, on the stream that it was allocated on.
///   - A recorded stream counts up to the free, and not just up to the call that recorded it.
///   - Once PyTorch or CuPy has allocated, uses may be undeclared. See `pool_t::allow_undeclared_uses`.
///   - Each of the two has its own cache on each stream, and neither's free needs the stream to be alive.
///   - Small blocks are kept apart, in slabs from the pool. A few that outlive their large neighbours would
///     otherwise split the ranges that streams pass to each other, and have the pool move pages without end.
class framework_pools_t {
 public:
  struct parts_t {
    std::shared_ptr<pool_t> pool;
    std::shared_ptr<backend_t> backend;
  };
  /// Called at a device's first use. It throws if there is no such device.
  using opener_t = std::function<parts_t(int device)>;
  /// If given, it is called before a call leaves the warm path, and so before it may wait.
  using warning_t = std::function<void()>;
  using block_test_t = std::function<bool(const framework_block_t&)>;

  explicit framework_pools_t(opener_t open);
  framework_pools_t(const framework_pools_t&) = delete;
  framework_pools_t& operator=(const framework_pools_t&) = delete;
  ~framework_pools_t();

  /// Null for 0 bytes. Throws a `std::bad_alloc` when the neighbour has nothing to give either.
  void* alloc(std::size_t bytes, device_stream_t stream, client_t client, std::shared_ptr<void> note = {},
              const warning_t& may_wait = {});
  /// Throws `std::invalid_argument` unless `address` is null or starts a live block of that client.
  /// `is_alive` says whether the block's stream is known to exist, as it must with no test. Only then is a
  /// capture on it noticed.
  void free(void* address, client_t client, const block_test_t& is_alive = {},
            const warning_t& may_wait = {});
  /// The two halves of `free`. Between them the block is not live, and its address is not yet anyone else's.
  std::optional<framework_block_t> take(void* address, client_t client);
  void release(const framework_block_t& block, bool is_alive, const warning_t& may_wait = {});
  /// False if no live block starts at `address`. With no `device`, the stream is of the block's.
  bool record_stream(void* address, cudaStream_t stream, std::optional<int> device = std::nullopt);

  /// As `allocator_t`'s.
  void attach(device_stream_t stream);
  void detach(device_stream_t stream);
  /// Attaches a stream for good.
  void keep(device_stream_t stream);
  bool is_kept(device_stream_t stream);
  /// True as well if CUDA cannot say.
  bool may_be_capturing(device_stream_t stream);
  /// As `pool_t`'s.
  static std::shared_ptr<void> announce_capture();

  std::optional<framework_block_t> find(const void* address);
  /// A device's live blocks, in order of address.
  std::vector<framework_block_t> blocks(int device);

  /// Those that have been used.
  std::vector<int> devices() const;
  /// A slab counts as live only in `peak_live`.
  allocator_stats_t stats(int device);
  std::size_t total_bytes(int device);
  /// The bytes that the device's pool has reserved and not handed out.
  std::size_t spare_bytes(int device);
  void set_limit(int device, std::size_t bytes);
  /// What `set_limit` last set, or the largest size.
  std::size_t limit(int device);
  /// Trims one pool, if it has been used. Like the cudaFree of PyTorch's and CuPy's own allocators, it first
  /// waits for the device, which covers a stream that was never recorded.
  void trim(int device);
  /// Trims them all, and the neighbour.
  void trim();

  /// For good. It first hears of the chunks that are held already.
  void set_neighbour(neighbour_t& neighbour);

 private:
  struct device_t;
  static constexpr std::size_t max_devices = 128;

  device_t& open(int device);
  device_t* opened(int device) const;
  void introduce(device_t& device);

  const opener_t open_;
  std::mutex opening_;
  std::array<std::atomic<device_t*>, max_devices> devices_{};
  std::atomic<neighbour_t*> neighbour_ = nullptr;
  std::mutex mutex_;  // No other lock is taken under it.
  std::unordered_map<const void*, framework_block_t> live_;
};

/// Those over the devices' shared pools. They are never destroyed.
framework_pools_t& process_pools();

}  // namespace gantry::detail
