#pragma once

#include <CLI/CLI.hpp>

namespace gantry::tools {

// Each adds one subcommand. A subcommand fails by throwing.
void add_devices_command(CLI::App& app);
void add_replay_command(CLI::App& app);

}  // namespace gantry::tools
