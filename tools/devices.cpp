#include <fmt/format.h>

#include <gantry/context.hpp>

#include "commands.hpp"

void gantry::tools::add_devices_command(CLI::App& app) {
  app.add_subcommand("devices", "Describe every GPU")->callback([] {
    for (int i = 0; i < device_count(); ++i) fmt::print("{}: {}\n", i, device_props(i).name);
  });
}
