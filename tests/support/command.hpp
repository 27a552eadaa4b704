#pragma once

#include <string>

namespace gantry::test {

struct outcome_t {
  int status = 0;
  std::string output;  ///< Both stdout and stderr.

  bool has(const std::string& text) const { return output.find(text) != std::string::npos; }
};

/// Runs a shell command. In the host run it sees no GPU.
outcome_t run_command(const std::string& command);

}  // namespace gantry::test
