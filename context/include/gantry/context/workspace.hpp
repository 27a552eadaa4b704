#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <vector>

namespace gantry {

namespace detail {
class tile_state_t;
struct standing_state_t;
}  // namespace detail

/// The memory in which the thread blocks of a reduce or a scan meet, so that it takes one launch and no
/// allocation: 512 KiB on the device and 2 KiB of pinned memory, for each stream that it is used on. It holds
/// no stream's handle, and may die while its work still runs.
class workspace_t {
 public:
  /// Gets its memory on first use.
  workspace_t();
  /// Calls `prepare`.
  workspace_t(int device, cudaStream_t stream);
  workspace_t(const workspace_t&) = delete;
  workspace_t& operator=(const workspace_t&) = delete;
  /// The device's last one waits for the device.
  ~workspace_t();

  /// Gets the memory for `stream` now, so that no primitive has to. In a capture it does nothing.
  void prepare(int device, cudaStream_t stream);

 private:
  friend class detail::tile_state_t;

  /// The stream is not capturing, and its device is current.
  detail::standing_state_t& state_for(cudaStream_t stream);

  std::vector<std::unique_ptr<detail::standing_state_t>> states_;  // The most recently used first.
};

}  // namespace gantry
