#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <string>

#include <gantry/distributed/communicator.hpp>

namespace gantry::distributed {

/// Serves host contexts over MPI alone.
class mpi_communicator_t final : public communicator_t {
 public:
  /// All ranks of `ranks` call this together. It works on a duplicate, apart from the caller's messages.
  explicit mpi_communicator_t(MPI_Comm ranks, const communicator_options_t& options = {});
  ~mpi_communicator_t() override;

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void check(const context_t& context) const override;
  void all_gather(void* parts, std::size_t part_bytes, context_t& context) override;

 private:
  void run(const char* stage, const std::function<int(MPI_Request*)>& start);

  std::chrono::milliseconds timeout_;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  std::string failure_;
};

}  // namespace gantry::distributed
