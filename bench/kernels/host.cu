// The host context beside the serial standard algorithms.

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include <gantry/kernels.cuh>

#include "kernels/contest.hpp"

namespace gantry::bench {
namespace {

using items_t = std::vector<std::uint32_t>;

/// Each side writes its result to the start of `out`.
template <class Ours, class Theirs>
void add(const char* primitive, Ours ours, Theirs theirs) {
  for (const int count : {16, 1'000, 50'000, 1'000'000, 30'000'000}) {
    const auto body = [=](case_t& c) {
      host_context_t context;
      items_t in(count);
      std::ranges::generate(in, std::mt19937(1));
      items_t our_out(count);
      items_t their_out(count);
      // Called through std::function, so that neither side's work can be hoisted out of the timing loop.
      c.ours("host", host_time(std::function<void()>([&] { ours(in, our_out, context); })));
      c.peer("std", host_time(std::function<void()>([&] { theirs(in, their_out); })));
      require(our_out == their_out, "the results agree");
    };
    add_case(name_of("host/", primitive, "/u32/", count), body, needs_t::nothing);
  }
}

const registrar_t cases([] {
  add(
      "transform",
      [](const items_t& in, items_t& out, context_t& on) { gantry::transform(in, out, std::negate<>{}, on); },
      [](const items_t& in, items_t& out) {
        // NOLINTNEXTLINE(*-use-ranges): nvcc rejects std::ranges::transform here.
        std::transform(in.begin(), in.end(), out.begin(), std::negate<>{});
      });
  add(
      "reduce", [](const items_t& in, items_t& out, context_t& on) { out[0] = gantry::reduce(in, on); },
      [](const items_t& in, items_t& out) { out[0] = std::accumulate(in.begin(), in.end(), 0U); });
  add(
      "scan", [](const items_t& in, items_t& out, context_t& on) { gantry::inclusive_scan(in, out, on); },
      [](const items_t& in, items_t& out) { std::inclusive_scan(in.begin(), in.end(), out.begin()); });
});

}  // namespace
}  // namespace gantry::bench
