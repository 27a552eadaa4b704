#include "support/command.hpp"

#include <sys/wait.h>

#include <cstdio>

#include "support/test.hpp"

namespace gantry::test {

outcome_t run_command(const std::string& command) {
  const std::string script =
      (on_gpu() ? "exec 2>&1; " : "exec 2>&1; export CUDA_VISIBLE_DEVICES=; ") + command;
  std::FILE* const pipe = popen(script.c_str(), "r");  // NOLINT(bugprone-command-processor,cert-env33-c)
  BOOST_TEST_REQUIRE(pipe != nullptr);
  outcome_t outcome;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) outcome.output += static_cast<char>(c);
  const int status = pclose(pipe);
  BOOST_TEST_REQUIRE(WIFEXITED(status));
  outcome.status = WEXITSTATUS(status);
  return outcome;
}

}  // namespace gantry::test
