#pragma once

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>

#include <gantry/distributed/communicator.hpp>

namespace gantry::distributed::detail {

/// The timeout, cut to what a clock can add without overflow.
inline std::chrono::milliseconds timeout_of(const communicator_options_t& options) {
  if (options.timeout.count() <= 0) throw std::invalid_argument("gantry: the timeout must be positive");
  return std::min<std::chrono::milliseconds>(options.timeout, std::chrono::years(100));
}

inline std::string timed_out(std::chrono::milliseconds timeout) {
  return "no answer within " + std::to_string(timeout.count()) +
         " ms; another rank has died, or has not made this call";
}

inline std::string failure(int rank, int size, const char* stage, const std::string& cause) {
  return "rank " + std::to_string(rank) + " of " + std::to_string(size) + " failed in " + stage + ": " +
         cause;
}

}  // namespace gantry::distributed::detail
