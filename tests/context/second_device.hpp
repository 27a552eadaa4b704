#pragma once

// A simulated machine with two devices, both of which are really device 0. The linker's --wrap sends the
// CUDA calls of the library and the test through it.

#include <map>
#include <set>
#include <string>

namespace gantry::test {

struct simulation_t {
  /// The calls that depend on the current device, under the device that was current.
  std::map<int, std::set<std::string>> calls;
  int switches = 0;
  bool closed = false;  ///< Whether device 0 is reported as not in use.
  bool peers = true;    ///< Whether the devices can reach each other's memory.
};

/// For one thread at a time.
inline simulation_t simulation;

}  // namespace gantry::test
