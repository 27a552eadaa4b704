#pragma once

#include <mpi.h>
#include <nccl.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include <gantry/distributed/communicator.hpp>

namespace gantry::distributed {
namespace detail {
class watchdog_t;
}  // namespace detail

/// Serves the contexts of one GPU over NCCL. An exchange is queued on the context's stream, and may be
/// captured. If one fails or outlasts the timeout, a thread stops the NCCL communicator, which lets the
/// stream run on, and tells the misuse handler. The results of that call and of later ones are then void.
class nccl_communicator_t final : public communicator_t {
 public:
  /// Borrows `comm`, which must outlive this. After a failure it is still the caller's to destroy only if
  /// `can_revoke()`.
  explicit nccl_communicator_t(ncclComm_t comm, const communicator_options_t& options = {});
  /// All ranks of `ranks` call this together. Those on one machine take its GPUs in turn.
  explicit nccl_communicator_t(MPI_Comm ranks, const communicator_options_t& options = {});
  /// Waits for the device.
  ~nccl_communicator_t() override;

  /// Whether the NCCL in use can stop a communicator without freeing it. Older ones have to abort it.
  static bool can_revoke() noexcept;

  /// The GPU to make this rank's context on.
  int device() const noexcept { return device_; }
  ncclComm_t native() const noexcept { return comm_; }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void check(const context_t& context) const override;
  void all_gather(void* parts, std::size_t part_bytes, context_t& context) override;

 private:
  void stop();

  std::chrono::milliseconds timeout_;
  std::atomic<ncclComm_t> comm_;  // Null once it has been aborted.
  std::timed_mutex in_call_;
  bool owned_ = false;
  int rank_ = 0;
  int size_ = 0;
  int device_ = 0;
  std::unique_ptr<detail::watchdog_t> watchdog_;
};

}  // namespace gantry::distributed
