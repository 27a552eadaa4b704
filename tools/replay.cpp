#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <fstream>

#include <gantry/alloc.hpp>

#include "commands.hpp"
#include "simulated_device.hpp"
#include "traces/picture.hpp"

namespace gantry::tools {
namespace {

using traces::trace_t;

struct replay_options_t {
  std::string trace;
  std::string svg;
  std::vector<std::string> allocators;
  std::size_t limit = no_limit;
  bool simulate = false;
};

std::shared_ptr<allocator_t> make_allocator(const std::string& name, std::size_t limit,
                                            const backend_ref_t& device) {
  if (name == "pool" || name == "slabs") {
    return std::make_shared<pool_t>(pool_options_t{.limit = limit, .virtual_memory = name == "pool"}, device);
  }
  const auto limited = [&](const std::shared_ptr<allocator_t>& source) {
    return limit == no_limit ? source : with_limit(source, limit);
  };
  if (name == "driver-pool") return limited(make_driver_pool_allocator());
  return limited(name == "runtime" ? make_runtime_allocator(device) : make_virtual_memory_allocator(device));
}

backend_ref_t simulated_device_for(const trace_t& trace) {
  sim::device_options_t options;
  const std::size_t peak = std::min(std::ranges::max(trace.peak_live), std::size_t{1} << 40);
  options.total_bytes = std::max(options.total_bytes, 4 * peak);
  return std::make_shared<sim::device_t>(options);
}

double timed_pass(const trace_t& trace, traces::player_t& player) {
  std::vector<void*> slots(trace.slots);
  const auto start = std::chrono::steady_clock::now();
  traces::play(trace.steps, slots, player);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  traces::play(trace.leftovers, slots, player);
  return time.count();
}

void print_row(const std::array<std::string, 7>& cells) {
  fmt::print("{:<15} {:<12} {:>11} {:>11} {:>14} {:>14} {:>14}\n", cells[0], cells[1], cells[2], cells[3],
             cells[4], cells[5], cells[6]);
}

void report(const std::string& name, const trace_t& trace, traces::player_t& player, bool timed) {
  const double cold = timed_pass(trace, player);
  const std::array stats{player.stats(0), player.stats(1), player.stats(2)};
  const bool caches = name != "runtime" && name != "virtual-memory";
  const std::string cold_text = timed ? fmt::format("{:.2f} ms", cold) : "-";
  const std::string warm_text = timed && caches ? fmt::format("{:.2f} ms", timed_pass(trace, player)) : "-";
  for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
    const std::size_t live = trace.peak_live[space];
    if (live == 0 && (space != memory_space_device || std::ranges::max(trace.peak_live) > 0)) continue;
    const std::size_t reserved = stats[space].peak_reserved;
    print_row({name, memory_space_name(space), cold_text, warm_text, traces::bytes_text(live),
               traces::bytes_text(reserved), live == 0 ? "-" : fmt::format("{:.3f}", 1.0 * reserved / live)});
  }
}

void replay(replay_options_t options) {
  if (std::error_code unknown; std::filesystem::equivalent(options.svg, options.trace, unknown)) {
    throw std::runtime_error("gantry: --svg names the trace itself, which it would overwrite");
  }
  const trace_t trace = traces::read_trace(options.trace);
  const bool real = !options.simulate && device_count() > 0;
  if (!real && std::ranges::count(options.allocators, "driver-pool") > 0) {
    throw std::runtime_error("gantry: the driver's pool cannot be simulated; it needs a GPU");
  }
  if (options.allocators.empty()) {
    options.allocators = {"pool", "slabs"};
    if (real) options.allocators.insert(options.allocators.end(), {"driver-pool", "runtime"});
  }
  const backend_ref_t device = real ? backend_ref_t() : simulated_device_for(trace);
  if (real) device->synchronize_device();  // So that CUDA's own start is not timed.
  const auto player_for = [&](const std::string& name) {
    return traces::player_t(trace, make_allocator(name, options.limit, device), device);
  };

  fmt::print("{}: {} rows, {} allocations, {} stream(s)\n", options.trace, trace.steps.size(),
             trace.allocations(), trace.streams);
  const char* const stand_in = options.simulate ? "simulated" : "simulated, since there is no GPU";
  fmt::print("device: {}\n\n", real ? device_props(current_device).name : stand_in);
  print_row({"allocator", "space", "cold time", "warm time", "peak live", "peak reserved", "reserved/live"});
  int failures = 0;
  for (const std::string& name : options.allocators) {
    try {
      auto player = player_for(name);
      report(name, trace, player, real);
    } catch (const std::runtime_error& error) {
      fmt::print("{:<15} failed at {}\n", name, error.what());
      ++failures;
    }
  }

  if (!options.svg.empty()) {
    auto player = player_for(options.allocators.front());
    const std::string svg = traces::draw(trace, player);
    if (!(std::ofstream(options.svg) << svg << std::flush))
      throw std::runtime_error("gantry: cannot write " + options.svg);
  }
  if (failures > 0)
    throw std::runtime_error(fmt::format("gantry: {} allocator(s) did not finish the trace", failures));
}

}  // namespace

void add_replay_command(CLI::App& app) {
  const auto options = std::make_shared<replay_options_t>();
  CLI::App* const command =
      app.add_subcommand("replay", "Replay an allocation trace, and report time and memory");
  command
      ->add_option("trace", options->trace, "A CSV file with the columns op, id and bytes, or a log of RMM's")
      ->required();
  command->add_option("--svg", options->svg, "Draw the first allocator's bytes over time and address map")
      ->type_name("FILE");
  command->add_option("--allocator", options->allocators, "Replay on this one; may be repeated")
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"pool", "slabs", "driver-pool", "runtime", "virtual-memory"}));
  command->add_option("--limit", options->limit, "Cap each memory space, as in 12GiB")
      ->transform(CLI::AsSizeValue(true))
      ->transform([](const std::string& size) {  // The last that is added runs first.
        if (size.find('-') != std::string::npos) throw CLI::ValidationError("it cannot be negative");
        return size;
      });
  command->add_flag("--simulate", options->simulate, "Use the simulated device even where there is a GPU");
  command->callback([options] { replay(*options); });
}

}  // namespace gantry::tools
