#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <gantry/alloc/allocator.hpp>

#include "simulated_device.hpp"

namespace gantry::test {

struct subject_t {
  std::string name;
  std::function<std::shared_ptr<allocator_t>(const backend_ref_t&)> make;
  sim::device_options_t device;
  /// If not 0, memory runs out at this size, and all of it must be available again at the end.
  std::size_t capacity;
  /// Whether it must stay within the pool's bound at every step. The program then never trims.
  bool is_bounded = false;
  /// Whether it is a pool that allows undeclared uses. The program then makes some.
  bool is_lenient = false;
};

struct verdict_t {
  std::vector<std::string> faults;
  int driver_calls = 0;
  int shortages = 0;
};

/// Runs a seeded, correct program over several streams: it allocates, works, hands blocks over, declares
/// uses, frees, captures, launches, trims, and replaces streams. Driver call number `failing_call` fails.
verdict_t run_program(const subject_t& subject, const std::shared_ptr<sim::device_t>& device, unsigned seed,
                      int steps, std::optional<int> failing_call = std::nullopt);

}  // namespace gantry::test
