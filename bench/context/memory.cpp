#include <algorithm>
#include <cstdint>

#include <gantry/context.hpp>

#include "support/bench.hpp"

namespace gantry::bench {
namespace {

void fill_on_host(case_t& c) {
  constexpr int count = 1 << 20;
  host_context_t context;
  const auto is_right = [](const auto& items) { return std::ranges::count(items, 7) == count; };
  c.ours("fill", host_time([&] { fill(7, count, context); }));
  require(is_right(fill(7, count, context)), "fill");
  std::vector<int> items;
  c.peer("std::vector", host_time([&] { items = std::vector(count, 7); }));
  require(is_right(items), "std::vector");
}

const registrar_t cases([] { add_case("fill/i32/2^20/host", fill_on_host, needs_t::nothing); });

}  // namespace
}  // namespace gantry::bench
