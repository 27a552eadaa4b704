#pragma once

#include <cstdlib>
#include <exception>
#include <iostream>

#include <gantry/context/device.hpp>

enum class needs_t { nothing, gpu };

/// Runs an example, which returns whether its results were right, and gives the program's exit status.
inline int run(bool (*example)(), needs_t needs = needs_t::nothing) try {
  constexpr int skipped = 77;
  if (needs == needs_t::gpu && gantry::device_count() == 0) {
    std::cout << "skipped: there is no GPU\n";
    return skipped;
  }
  if (example()) return EXIT_SUCCESS;
  std::cerr << "wrong result\n";
  return EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
