#include "device_rates.hpp"

#include <algorithm>

#include <gantry/context.hpp>

namespace gantry::tools {
namespace {

__global__ void do_nothing() {}

double copy_rate(memory_space_t to, memory_space_t from, std::size_t bytes, context_t& context) {
  const auto source = fill('x', bytes, context, from);
  const mem_t<char> destination(bytes, context, to);
  const auto work = [&] { copy(destination.data(), source.data(), bytes, context); };
  return static_cast<double>(bytes) / measure(context, work, {.warmups = 1, .repeats = 7}).median;
}

/// Wall time for each of `launches` kernels and one wait after them.
double launch_time(int launches, context_t& context) {
  const auto work = [&] {
    for (int i = 0; i < launches; ++i) launch(do_nothing, {.grid = 1, .block = 1}, context);
    context.synchronize();
  };
  host_context_t wall_clock;
  return measure(wall_clock, work).median / launches;
}

}  // namespace

device_rates_t measure_rates(const device_t& device) {
  standard_context_t context({.device = device.ordinal});
  const std::size_t bytes = std::min(std::size_t{1} << 30, device.free_memory() / 4);
  return {.copy = 2 * copy_rate(memory_space_device, memory_space_device, bytes, context),
          .host_to_device = copy_rate(memory_space_device, memory_space_host, bytes / 8, context),
          .device_to_host = copy_rate(memory_space_host, memory_space_device, bytes / 8, context),
          .launch_queued = launch_time(256, context),
          .launch_and_wait = launch_time(1, context)};
}

}  // namespace gantry::tools
