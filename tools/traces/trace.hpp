#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <gantry/context/memory_space.hpp>

namespace gantry::traces {

struct step_t {
  std::size_t bytes = 0;
  std::uint32_t slot = 0;    ///< Names the block. No two live blocks share one.
  std::uint32_t stream = 0;  ///< Numbered from 0, as they first appear.
  std::uint32_t line = 0;
  std::uint8_t space = memory_space_device;
  bool is_alloc = true;
};

/// A checked trace: each free matches a live block.
struct trace_t {
  std::vector<step_t> steps;
  std::vector<step_t> leftovers;  ///< Frees for the blocks that the trace leaves live.
  std::size_t slots = 0;
  std::size_t streams = 1;
  std::array<std::size_t, 3> peak_live{};  ///< By space.

  std::size_t allocations() const { return (steps.size() + leftovers.size()) / 2; }
};

/// Both read Gantry's traces and RMM's logs, and throw `std::runtime_error`, with the line number for a bad
/// row.
trace_t parse_trace(std::string text, const std::string& name);
trace_t read_trace(const std::filesystem::path& file);

/// Runs `steps`, with the live blocks in `slots`. `target` has `alloc(step)` and `free(block, step)`.
void play(std::span<const step_t> steps, std::vector<void*>& slots, auto&& target) {
  for (const step_t& step : steps) {
    if (step.is_alloc) {
      slots[step.slot] = target.alloc(step);
    } else {
      target.free(slots[step.slot], step);
    }
  }
}

}  // namespace gantry::traces
