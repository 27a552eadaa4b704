#include <gantry/distributed/mpi_communicator.hpp>

#include <array>
#include <climits>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "failure.hpp"

namespace gantry::distributed {
namespace {

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

std::string describe(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return {text.data(), static_cast<std::size_t>(length)};
}

/// MPI cannot cancel a collective, so what one writes to is never freed if it does not end.
template <class T>
T lend_to_mpi(T value, auto collective) {
  T* const lent = new T(std::move(value));
  collective(*lent);
  return std::move(*std::unique_ptr<T>(lent));
}

}  // namespace

mpi_communicator_t::mpi_communicator_t(MPI_Comm ranks, const communicator_options_t& options)
    : timeout_(detail::timeout_of(options)) {
  if (!mpi_is_running()) throw std::logic_error("gantry: a communicator needs MPI_Init to have been called");
  if (ranks == MPI_COMM_NULL) throw std::invalid_argument("gantry: the MPI communicator is null");
  MPI_Comm_rank(ranks, &rank_);
  MPI_Comm_size(ranks, &size_);
  ranks_ = lend_to_mpi(ranks_, [&](MPI_Comm& duplicate) {
    run("set-up", [&](MPI_Request* request) { return MPI_Comm_idup(ranks, &duplicate, request); });
  });
  MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN);
}

mpi_communicator_t::~mpi_communicator_t() {
  if (failure_.empty() && mpi_is_running()) MPI_Comm_free(&ranks_);
}

void mpi_communicator_t::check(const context_t& context) const {
  if (!failure_.empty()) throw communication_error_t(failure_);
  if (!context.is_host()) {
    throw std::invalid_argument("gantry: mpi_communicator_t serves host contexts; use nccl_communicator_t");
  }
}

void mpi_communicator_t::all_gather(void* parts, std::size_t part_bytes, context_t& context) {
  check(context);
  if (part_bytes > INT_MAX) throw std::invalid_argument("gantry: MPI gathers under 2 GiB from each rank");
  if (part_bytes == 0) return;
  const auto* const bytes = static_cast<const std::byte*>(parts);
  const auto all = lend_to_mpi(std::vector(bytes, bytes + part_bytes * size_), [&](auto& buffer) {
    run("an all-gather", [&](MPI_Request* request) {
      return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, buffer.data(), static_cast<int>(part_bytes), MPI_BYTE,
                            ranks_, request);
    });
  });
  std::memcpy(parts, all.data(), all.size());
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test ends a request.
void mpi_communicator_t::run(const char* stage, const std::function<int(MPI_Request*)>& start) {
  const auto deadline = std::chrono::steady_clock::now() + timeout_;
  MPI_Request request = MPI_REQUEST_NULL;
  int code = start(&request);
  while (code == MPI_SUCCESS && std::chrono::steady_clock::now() < deadline) {
    int done = 0;
    code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (code == MPI_SUCCESS && done != 0) return;
    std::this_thread::yield();
  }
  failure_ = detail::failure(rank_, size_, stage,
                             code == MPI_SUCCESS ? detail::timed_out(timeout_) : describe(code));
  throw communication_error_t(failure_);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

}  // namespace gantry::distributed
