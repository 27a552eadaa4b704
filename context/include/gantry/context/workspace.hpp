#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace gantry {

namespace detail {
struct workspace_storage_t;
class workspace_shelf_t;
}  // namespace detail

/// The state that lets reduce and scan take one launch and no allocation. It serves one stream, outside
/// captures.
///
/// It holds 64-bit words, each a 32-bit payload under a 32-bit epoch. Each launch takes a new epoch, so what
/// earlier launches left reads as "not yet written", whatever their item type was.
class workspace_t {
 public:
  /// The first words are ticket counters, which every launch leaves at zero.
  static constexpr std::size_t device_words = 64 * 1024;
  /// Pinned words, through which a kernel hands the host a result of up to 1 KiB.
  static constexpr std::size_t mailbox_words = 256;

  /// `stream` must outlive the workspace. Neither this nor the destructor waits for it, unless the
  /// workspace is the device's last.
  workspace_t(int device, cudaStream_t stream);
  workspace_t(const workspace_t&) = delete;
  workspace_t& operator=(const workspace_t&) = delete;
  ~workspace_t();

  /// Whether a launch on `stream` may use the workspace now.
  bool serves(cudaStream_t stream) const;

  std::uint64_t* words() const noexcept;
  std::uint64_t* mailbox() const noexcept;

  /// An epoch that no word holds, and never 0. When epochs run out, the words are cleared first.
  std::uint32_t next_epoch();
  /// Uses up `count` epochs, or as many as remain. It brings the wrap-around within reach of a test.
  void skip_epochs(std::uint32_t count) noexcept;

  /// Polls until the first `words` of the mailbox bear `epoch`. Throws if the stream's work fails.
  void await_mail(std::size_t words, std::uint32_t epoch) const;

 private:
  int device_;
  cudaStream_t stream_;
  std::shared_ptr<detail::workspace_shelf_t> shelf_;
  std::unique_ptr<detail::workspace_storage_t> storage_;
};

}  // namespace gantry
