#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <system_error>

#include "commands.hpp"

int main(int argc, char** argv) try {
  CLI::App app("Reports on GPUs and allocators.", "gantry");
  app.set_version_flag("--version", GANTRY_VERSION);
  app.require_subcommand(1);
  gantry::tools::add_devices_command(app);
  gantry::tools::add_replay_command(app);
  CLI11_PARSE(app, argc, argv);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "gantry: cannot write the report");
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
