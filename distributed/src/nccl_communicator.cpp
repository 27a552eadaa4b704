#include <gantry/distributed/nccl_communicator.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>
#include <vector>

#include <gantry/context.hpp>
#include <gantry/context/capture.hpp>
#include <gantry/distributed/mpi_communicator.hpp>

#include "failure.hpp"
#include "watchdog.hpp"

namespace gantry::distributed {
namespace {

/// Nothing for success.
std::string describe(ncclResult_t code) {
  if (code == ncclSuccess || code == ncclInProgress) return {};
  return std::string("NCCL says: ") + ncclGetErrorString(code) + ". " + ncclGetLastError(nullptr);
}

ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t code = ncclCommGetAsyncError(comm, &state);
  return code == ncclSuccess ? state : code;
}

/// ncclCommRevoke, or null where the NCCL that was loaded is too old to have it.
auto find_revoke() noexcept {
  return reinterpret_cast<ncclResult_t (*)(ncclComm_t, int)>(dlsym(RTLD_DEFAULT, "ncclCommRevoke"));
}

/// NCCL has no call that tells. But only the outermost end of a group looks at its argument, so a bad one is
/// refused exactly where the caller has no group open. NCCL_DEBUG logs that refusal.
bool is_in_group() {
  ncclSimInfo_t bad = NCCL_SIM_INFO_INITIALIZER;
  bad.magic = 0;
  ncclGroupStart();
  return ncclGroupSimulateEnd(&bad) == ncclSuccess;
}

/// Runs a call that blocks while a rank is missing, and returns its error or nothing. After the timeout it
/// is left to its thread, so it must own what it uses.
std::string within(std::chrono::milliseconds timeout, int device, std::function<ncclResult_t()> call) {
  std::packaged_task task([device, call = std::move(call)] {
    const device_guard_t guard(device);
    const gantry::detail::relaxed_capture_t relaxed;
    return describe(call());
  });
  auto error = task.get_future();
  std::thread(std::move(task)).detach();
  return error.wait_for(timeout) == std::future_status::ready ? error.get() : detail::timed_out(timeout);
}

ncclComm_t connect(MPI_Comm ranks, const communicator_options_t& options) {
  mpi_communicator_t mpi(ranks, options);
  const int rank = mpi.rank();
  const int size = mpi.size();
  const auto require = [&](const std::string& error) {
    if (!error.empty()) throw communication_error_t(detail::failure(rank, size, "set-up", error));
  };

  struct greeting_t {
    std::array<char, MPI_MAX_PROCESSOR_NAME> machine;
    ncclUniqueId id;  // Only rank 0's is set.
  };
  resolve_device(0);  // Names the cause where there is no GPU.
  std::vector<greeting_t> all(size);
  int length = 0;
  MPI_Get_processor_name(all[rank].machine.data(), &length);
  if (rank == 0) require(describe(ncclGetUniqueId(&all[0].id)));
  host_context_t host;
  mpi.all_gather(all.data(), sizeof(greeting_t), host);

  const auto is_neighbour = [&](const greeting_t& other) { return other.machine == all[rank].machine; };
  const auto local_rank = static_cast<int>(std::count_if(all.begin(), all.begin() + rank, is_neighbour));
  const auto comm = std::make_shared<ncclComm_t>();
  require(
      within(detail::timeout_of(options), local_rank % device_count(),
             [comm, size, id = all[0].id, rank] { return ncclCommInitRank(comm.get(), size, id, rank); }));
  return *comm;
}

}  // namespace

nccl_communicator_t::nccl_communicator_t(ncclComm_t comm, const communicator_options_t& options)
    : timeout_(detail::timeout_of(options)), comm_(comm) {
  if (comm == nullptr) throw std::invalid_argument("gantry: the NCCL communicator is null");
  for (const ncclResult_t code :
       {ncclCommUserRank(comm, &rank_), ncclCommCount(comm, &size_), ncclCommCuDevice(comm, &device_)}) {
    if (code != ncclSuccess) throw std::invalid_argument("gantry: " + describe(code));
  }
  watchdog_ = std::make_unique<detail::watchdog_t>(
      device_, timeout_,
      detail::watchdog_t::hooks_t{.error = [comm] { return describe(state_of(comm)); },
                                  .describe =
                                      [this](const std::string& cause) {
                                        return detail::failure(rank_, size_, "an all-gather", cause);
                                      },
                                  .stop = [this] { stop(); }});
}

nccl_communicator_t::nccl_communicator_t(MPI_Comm ranks, const communicator_options_t& options)
    : nccl_communicator_t(connect(ranks, options), options) {
  owned_ = true;
  // NCCL makes its links in the first exchange, and blocks meanwhile. That should not be a primitive's.
  standard_context_t context({.device = device_});
  const auto parts = fill(0, size_, context);
  all_gather(parts.data(), sizeof(int), context);
  synchronize(context);
}

nccl_communicator_t::~nccl_communicator_t() {
  try {
    const device_guard_t guard(device_);
    const gantry::detail::relaxed_capture_t relaxed;
    gantry::detail::succeeded(cudaDeviceSynchronize());  // The watchdog bounds this.
    const bool failed = !watchdog_->failure().empty();
    watchdog_.reset();
    if (!owned_ || comm_ == nullptr) return;
    within(timeout_, device_,
           [comm = native(), failed] { return (failed ? ncclCommAbort : ncclCommDestroy)(comm); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the device has failed, or is shut down.
  }
}

bool nccl_communicator_t::can_revoke() noexcept { return find_revoke() != nullptr; }

void nccl_communicator_t::stop() {
  if (can_revoke()) {
    find_revoke()(comm_, 0);
    return;
  }
  // A call in progress gets time to return. One that is blocked on a lost rank can only be ended by this.
  const std::unique_lock lock(in_call_, std::chrono::seconds(1));
  ncclCommAbort(comm_.exchange(nullptr));
}

void nccl_communicator_t::check(const context_t& context) const {
  if (const std::string failure = watchdog_->failure(); !failure.empty())
    throw communication_error_t(failure);
  if (context.is_host() || context.device() != device_) {
    throw std::invalid_argument("gantry: this nccl_communicator_t serves only contexts on device " +
                                std::to_string(device_));
  }
}

void nccl_communicator_t::all_gather(void* parts, std::size_t part_bytes, context_t& context) {
  check(context);
  const device_guard_t guard(device_);
  if (is_in_group()) {
    throw std::logic_error(
        "gantry: a distributed call cannot be made between ncclGroupStart and ncclGroupEnd, where NCCL would "
        "put its exchange off until after the work that needs it; give each GPU a thread of its own");
  }
  cudaStream_t const stream = context.stream();
  watchdog_->watch(context, [&] {
    const std::scoped_lock lock(in_call_);
    ncclComm_t const comm = comm_;
    if (comm == nullptr) return std::string();  // The failure is on record.
    ncclResult_t code = ncclAllGather(static_cast<std::byte*>(parts) + rank_ * part_bytes, parts, part_bytes,
                                      ncclUint8, comm, stream);
    // A borrowed communicator may be non-blocking, and has then not yet reached the stream.
    while (code == ncclInProgress && watchdog_->failure().empty()) {
      std::this_thread::yield();
      code = state_of(comm);
    }
    return describe(code);
  });
  check(context);
}

}  // namespace gantry::distributed
