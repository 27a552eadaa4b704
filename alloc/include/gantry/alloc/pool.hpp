#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/backend.hpp>
#include <gantry/context/error.hpp>

namespace gantry {

inline constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

// NOLINTBEGIN(readability-redundant-member-init): without these, GCC warns of each field left out.
struct pool_options_t {
  /// The most bytes that the pool reserves in each memory space. Mapped memory comes in whole pages.
  std::size_t limit = no_limit;
  /// Whether device memory is mapped into one address range, where the device allows. If not, it comes in
  /// slabs from cudaMalloc, as CUDA IPC and some MPIs need. The other spaces always come in slabs.
  bool virtual_memory = true;
  /// If set, all memory comes in slabs from here.
  std::shared_ptr<allocator_t> upstream{};
  /// The devices whose kernels may use mapped memory, besides its own. With none, all that can reach it.
  std::vector<int> peers{};
};
// NOLINTEND(readability-redundant-member-init)

/// Called, with no lock held, when a pool has run out. True says that it freed something, and the
/// pool tries again. It must not call a pool that has this one as its upstream, since that one is locked.
using shortage_handler_t = std::function<bool(memory_space_t, const memory_shortage_t&)>;

/// Hears of each chunk of device memory that a pool gets (`held` is true) or gives back. The pool is locked,
/// so it must not call the pool, nor throw.
using chunk_observer_t = std::function<void(const void* begin, std::size_t bytes, bool held)>;

/// A caching allocator for all three spaces, which any number of streams and threads may share.
/// On an attached stream, a warm `alloc` or `free` of device memory takes constant time, records no event
/// and contends with no other stream. On any other stream, a free records one.
class pool_t final : public allocator_t {
 public:
  explicit pool_t(pool_options_t options = {}, backend_ref_t device = current_device);
  /// Waits for work on its blocks. Memory that a graph holds outlives the pool.
  ~pool_t() override;

  void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) override;
  void free(void* block, memory_space_t space, cudaStream_t stream) noexcept override;
  bool record_use(void* block, memory_space_t space, cudaStream_t stream) override;
  void attach(cudaStream_t stream) override;
  void detach(cudaStream_t stream) noexcept override;
  void trim() override;
  /// Blocks count as multiples of 256 bytes. With several streams, `peak_live` is an upper bound.
  allocator_stats_t stats(memory_space_t space) override;
  std::optional<int> device() const override;

  /// The warm paths of `alloc` and `free` for device memory, which never wait. They give null or false, with
  /// nothing done, where the full call is needed. A caller can so hold a lock that it must not wait under.
  void* try_alloc(std::size_t bytes, cudaStream_t stream);
  bool try_free(void* block, cudaStream_t stream) noexcept;

  /// For programs that are written for a cache on each stream, as PyTorch's are. From now on, device memory
  /// leaves the stream that freed it only once every device has done the work that it had by then, and no
  /// stream is made to wait for another. At its bound the pool waits on the host for up to a second. If that
  /// is not enough, or a capture is under way, it goes over the bound.
  void allow_undeclared_uses();
  /// That wait would ruin a capture, so it first checks the streams that are attached to any pool. Hold the
  /// result of this around a capture of any other stream, or one that begins while another thread allocates.
  [[nodiscard]] static std::shared_ptr<void> announce_capture();
  /// With undeclared uses, a handle to allocate and free device memory on in place of a stream that is not
  /// capturing. What is freed on it goes at once only to the same name, which is below 2^63. CUDA never sees
  /// it.
  static cudaStream_t cache(std::uint64_t name) noexcept;
  /// `alloc` of device memory for one of several clients, of which `alloc` itself is 0. With undeclared uses,
  /// that keeps their blocks apart on a capturing stream, as caches do on any other.
  void* alloc_for(std::uint64_t client, std::size_t bytes, cudaStream_t stream);

  void set_shortage_handler(shortage_handler_t handler);
  /// Replaces `limit` for device memory, as if the device were that large. A pool that is over it keeps what
  /// it has until a trim or a shortage.
  void set_device_limit(std::size_t bytes);
  /// The observer first hears of the chunks that are held already.
  void set_chunk_observer(chunk_observer_t observer);

 private:
  struct state_t;
  std::shared_ptr<state_t> state_;
};

}  // namespace gantry
