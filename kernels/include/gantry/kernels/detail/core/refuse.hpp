#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace gantry::detail {

/// The message is put together here, so that a check costs its caller only a comparison.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(std::string_view problem, const char* more = "",
                                                          const char* rest = "") {
  throw std::invalid_argument("gantry: " + std::string(problem) + more + rest);
}

}  // namespace gantry::detail
