#include <array>
#include <deque>

#include <gantry/alloc.hpp>
#include <gantry/context/detail/driver.hpp>

#include "support/bench.hpp"

namespace gantry::bench {
namespace {

bool device_is_open() {
  unsigned flags = 0;
  int active = 0;
  detail::check_driver(
      GANTRY_DRIVER(cuDevicePrimaryCtxGetState)(resolve_device(current_device), &flags, &active),
      "cuDevicePrimaryCtxGetState");
  return active != 0;
}

/// The process's first context, which opens the device, can be timed only in the first case that runs. Later
/// ones all stay alive, so that each needs a new workspace.
void make_second_context(case_t& c) {
  const bool cold = !device_is_open();
  std::deque<caching_context_t> contexts;
  const auto make = [&] { return wall_seconds([&] { contexts.emplace_back(); }); };
  const double first = make();
  if (cold) c.peer("the first", first);
  c.ours("the second", make());
  c.ours("later ones", sampled(make));
  require(from_mem(fill(7, 1, contexts.back()))[0] == 7, "a fill on the last context");
}

void fork_and_join(case_t& c) {
  constexpr int count = 4;
  caching_context_t context;
  c.ours("fork_t", queued(context.stream(), [&] { const fork_t siblings(context, count); }));
  c.peer("new contexts", queued(context.stream(), [&] {
           std::array<caching_context_t, count> others;
           for (context_t& other : others) wait_for(other, context);
           for (context_t& other : others) wait_for(context, other);
         }));
}

void fill_a_gibibyte(case_t& c) {
  constexpr std::size_t bytes = std::size_t{1} << 30;
  caching_context_t context;
  mem_t<int> items;
  const auto last_item = [&] {
    const mem_t<int> last(1, context);
    copy(last.data(), items.end() - 1, 1, context);
    return from_mem(last)[0];
  };
  c.floor_bytes(bytes);
  c.ours("fill", device_time(
                     context.stream(), [&] { items = fill(7, bytes / sizeof(int), context); }, {},
                     [&] { items = {}; }));
  require(last_item() == 7, "fill");
  c.peer("cudaMemsetAsync",
         device_time(context.stream(), [&] { set_bytes(items.data(), 0, bytes, context); }));
  require(last_item() == 0, "cudaMemsetAsync");
}

/// What every primitive pays for the hooks and its NVTX range, with no tool attached.
void enter_a_call(case_t& c) {
  host_context_t context;
  const call_t call{.name = "nothing"};
  c.ours("entry", host_time([&] { const detail::call_scope_t scope(call, context); }, {.calls = 100'000}));
}

const registrar_t cases([] {
  add_case("context/make", make_second_context);
  add_case("context/entry", enter_a_call, needs_t::nothing);
  add_case("context/fork/4/queued", fork_and_join);
  add_case("context/fill/i32/2^28/device", fill_a_gibibyte);
});

}  // namespace
}  // namespace gantry::bench
