#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include <gantry/context/mem.hpp>

#include "support/bench.hpp"

namespace gantry::bench {

/// Times `ours()` and a two-phase CUB call, `cub(scratch, bytes)`, whose scratch is allocated beforehand.
/// They differ by little, so they take turns, and a drift in the clocks falls on both.
void time_beside_cub(case_t& c, context_t& context, auto ours, auto cub) {
  std::size_t bytes = 0;
  check(cub(nullptr, bytes), "CUB's scratch query");
  const mem_t<std::byte> scratch(bytes + 1, context);
  constexpr effort_t effort{.seconds = 0.015};
  std::array<double, 3> our_times{};
  std::array<double, 3> cub_times{};
  for (std::size_t turn = 0; turn < our_times.size(); ++turn) {
    our_times[turn] = queued(context.stream(), ours, effort);
    cub_times[turn] = queued(context.stream(), [&] { check(cub(scratch.data(), bytes), "CUB"); }, effort);
  }
  std::ranges::sort(our_times);
  std::ranges::sort(cub_times);
  c.ours("gantry", our_times[1]);
  c.peer("cub", cub_times[1]);
}

}  // namespace gantry::bench
