#pragma once

#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string>

#include <gantry/context/abstract_context.hpp>

namespace gantry::distributed {

/// A rank is lost, or the transport failed. The communicator is spent, and every later call throws this too.
class communication_error_t : public std::runtime_error {
 public:
  explicit communication_error_t(const std::string& problem) : runtime_error("gantry: " + problem) {}
};

struct communicator_options_t {
  /// How long a rank waits for the others, from when it has itself reached the exchange.
  std::chrono::milliseconds timeout = std::chrono::minutes(5);
};

/// A group of ranks, each with one context. All ranks make the same calls on it in the same order, and one
/// thread drives it at a time.
class communicator_t {
 public:
  communicator_t() = default;
  communicator_t(const communicator_t&) = delete;
  communicator_t& operator=(const communicator_t&) = delete;
  virtual ~communicator_t() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Throws if the communicator has failed, or cannot serve this context.
  virtual void check(const context_t& context) const = 0;

  /// `parts` has `part_bytes` for each rank. Fills in the others' parts, in the order of the context's work.
  virtual void all_gather(void* parts, std::size_t part_bytes, context_t& context) = 0;

  /// Waits for the context. Unlike its own `synchronize`, this throws if a queued exchange has failed.
  void synchronize(context_t& context) const {
    context.synchronize();
    check(context);
  }
};

}  // namespace gantry::distributed
