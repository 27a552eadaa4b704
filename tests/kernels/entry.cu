// Every primitive in its whole-buffer form: its result, what the context hears of it, and what a failed
// allocation leaves.

#include <functional>
#include <string>
#include <utility>

#include <gantry/sort.cuh>

#include "kernels/checks.cuh"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::vector;

namespace {

/// Logs the calls that it hears of, and fails the allocation numbered `failing`.
template <class Base>
class watched_t : public Base {
 public:
  void on_begin(const call_t& call) override {
    log += std::string(call.name) + '(' + std::to_string(call.count);
    bytes = call.bytes;
  }
  void on_end(const call_t& /*call*/) noexcept override { log += ')'; }

  void* alloc(std::size_t size, memory_space_t space) override {
    if (allocations++ == failing) throw out_of_memory_t(space, {.requested = size});
    ++live;
    return Base::alloc(size, space);
  }
  void free(void* block, memory_space_t space) override {
    --live;
    Base::free(block, space);
  }

  std::string log;
  std::size_t bytes = 0;
  int allocations = 0;
  int failing = -1;
  int live = 0;
};

struct before_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ bool operator()(int a, int b) const { return a < b; }
  __host__ __device__ bool operator()(int a) const { return a < 4; }
};

struct square_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ int operator()(std::int64_t i) const { return static_cast<int>(i * i); }
};

struct write_rank_t {
  static constexpr bool runs_on_host = true;
  view_t<int> out;
  __host__ __device__ void operator()(std::int64_t i, std::int64_t /*segment*/, std::int64_t rank) const {
    out[i] = static_cast<int>(rank);
  }
};

/// A call, what the context must hear of it, and what it leaves in `y`, which starts as a copy of `x`.
struct case_t {
  const char* heard;
  std::function<void()> call;
  vector<int> result;
};

void check_every_primitive(auto& context) {
  const vector items{3, 1, 4, 1, 5, 2};
  const auto x = to_mem(items, context);
  const auto y = x.clone();
  const auto z = x.clone();
  const auto sorted = to_mem(vector{1, 1, 3, 3, 3, 9}, context);
  const auto offsets = to_mem(vector{0, 2, 2, 6}, context);
  const auto y1 = y.slice(0, 1);
  const auto y3 = y.slice(0, 3);
  const plus<> add;
  const before_t before;
  const vector<case_t> cases{
      {"fill(3)", [&] { y3.fill(7); }, {7, 7, 7, 1, 5, 2}},
      {"transform(6)", [&] { gantry::transform(x, x, y, add, context); }, {6, 2, 8, 2, 10, 4}},
      {"reduce(6)", [&] { reduce(x, y1, 0, add, context); }, {16, 1, 4, 1, 5, 2}},
      {"transform_reduce(4)", [&] { BOOST_TEST(transform_reduce(square_t{}, 4, 0, add, context) == 14); },
       items},
      {"arg_min(6)", [&] { BOOST_TEST(arg_min(x, context).index == 1); }, items},
      {"inclusive_scan(6)", [&] { inclusive_scan(x, y, context); }, {3, 4, 8, 9, 14, 16}},
      {"exclusive_scan(6)", [&] { exclusive_scan(x, y, context); }, {0, 3, 4, 8, 9, 14}},
      {"inclusive_scan_by_key(6)",
       [&] { inclusive_scan_by_key(sorted, x, y, add, context); },
       {3, 4, 4, 5, 10, 2}},
      {"exclusive_scan_by_key(6)",
       [&] { exclusive_scan_by_key(sorted, x, y, 1, add, context); },
       {1, 4, 1, 5, 6, 1}},
      {"compact(6)", [&] { BOOST_TEST(compact(x, y, before, context) == 4); }, {3, 1, 1, 2, 5, 2}},
      {"compact(6)", [&] { compact(x, z, before, y1, context); }, {4, 1, 4, 1, 5, 2}},
      {"segmented_reduce(6)",
       [&] { segmented_reduce(x, offsets, y3, 0, add, context); },
       {4, 0, 12, 1, 5, 2}},
      {"segmented_inclusive_scan(6)",
       [&] { segmented_inclusive_scan(x, offsets, y, add, context); },
       {3, 4, 4, 5, 10, 12}},
      {"segmented_exclusive_scan(6)",
       [&] { segmented_exclusive_scan(x, offsets, y, 0, add, context); },
       {0, 3, 0, 4, 5, 10}},
      {"check_offsets(3)", [&] { check_offsets(6, offsets, context); }, items},
      {"transform_lbs(6)",
       [&] { transform_lbs(write_rank_t{y.view()}, 6, offsets, context); },
       {0, 1, 0, 1, 2, 3}},
      {"load_balance_search(6)", [&] { load_balance_search(offsets, y, context); }, {0, 0, 2, 2, 2, 2}},
      {"interval_expand(6)",
       [&] { interval_expand(x.slice(0, 3), offsets, y, context); },
       {3, 3, 4, 4, 4, 4}},
      {"interval_move(6)",
       [&] { interval_move(x, sorted.slice(0, 3), 6, offsets, y, offsets.slice(0, 3), context); },
       {1, 4, 1, 5, 2, 2}},
      {"histogram(6)", [&] { histogram(x, y3, 0, 6, context); }, {2, 2, 2, 1, 5, 2}},
      {"sorted_search(6)", [&] { sorted_search(x, sorted, y, bound_t::lower, context); }, {2, 0, 5, 0, 5, 2}},
      {"inner_join(6)", [&] { BOOST_TEST(inner_join(x, sorted, context).size() == 7U); }, items},
      {"sort(6)", [&] { gantry::sort(y, before, context); }, {1, 1, 2, 3, 4, 5}},
      {"sort(6)", [&] { gantry::sort(y, context); }, {1, 1, 2, 3, 4, 5}},
      {"segmented_sort(6)", [&] { segmented_sort(y, offsets, before, context); }, {1, 3, 1, 2, 4, 5}},
      {"merge(6)",
       [&] { gantry::merge(sorted.slice(0, 3), sorted.slice(1, 3), y, before, context); },
       {1, 1, 1, 3, 3, 3}},
  };

  for (const case_t& c : cases) {
    BOOST_TEST_INFO_SCOPE(c.heard);
    copy(y, x, context);
    const int live = context.live;
    // Each allocation fails in turn, until the call gets through.
    for (int failing = 0;; ++failing) {
      context.log.clear();
      context.failing = context.allocations + failing;
      try {
        c.call();
      } catch (const out_of_memory_t&) {
        BOOST_TEST((context.log == c.heard && context.live == live && from_mem(y) == items));
        continue;
      }
      break;
    }
    context.failing = -1;
    BOOST_TEST(context.log == c.heard);
    BOOST_TEST(context.live == live);
    BOOST_TEST(from_mem(y) == c.result, boost::test_tools::per_element());
  }

  const mem_t<std::int64_t> wide(6, context);
  context.log.clear();
  inclusive_scan(x.data(), count_at(offsets.data() + 1, 5), wide.data(), add, context);
  BOOST_TEST(context.log == "inclusive_scan(5)");
  BOOST_TEST(context.bytes == 5U * (4 + 8));
}

}  // namespace

BOOST_AUTO_TEST_CASE(each_call_is_right_is_heard_once_and_survives_a_failed_allocation) {
  if (on_gpu()) {
    watched_t<bare_context_t> context;
    check_every_primitive(context);
  } else {
    watched_t<host_context_t> context;
    check_every_primitive(context);
  }
}

BOOST_AUTO_TEST_CASE(a_hook_may_call_primitives_and_may_throw, *host_only()) {
  struct checking_t : host_context_t {
    void on_begin(const call_t& call) override {
      if (reduce(fill(1, call.count, *this), *this) > 3) throw std::length_error("too long");
    }
    void on_end(const call_t& /*call*/) noexcept override { ++ended; }
    int ended = 0;
  } context;
  const auto x = to_mem(vector{1, 2, 3, 4}, context);
  BOOST_CHECK_THROW(inclusive_scan(x, x, context), std::length_error);
  BOOST_TEST(reduce(x.slice(1, 3), context) == 9);
  BOOST_TEST(context.ended == 1);
}

BOOST_AUTO_TEST_CASE(a_refusal_names_the_call_and_the_buffer, *host_only()) {
  host_context_t context;
  const auto x = fill(0, 4, context);
  const auto y = fill(0, 4, context);
  const auto z = fill(0, 3, context);
  int* const p = x.data();
  const plus<> add;
  const before_t before;
  const vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { copy(z, x, context); }, "copy: sizes differ: destination has 3 items, but source has 4"},
      {[&] { gantry::transform(x, z, y, add, context); },
       "transform: sizes differ: in2 has 3 items, but in has 4"},
      {[&] { reduce(x, y, 0, add, context); }, "reduce: sizes differ: out has 4 items, but it must have 1"},
      {[&] { compact(x, z, before, context); }, "compact: sizes differ: out has 3 items, but in has 4"},
      {[&] { compact(x, y, before, z, context); }, "compact: sizes differ: kept has 3 items"},
      {[&] { inclusive_scan_by_key(x, z, y, add, context); },
       "inclusive_scan_by_key: sizes differ: values has 3"},
      {[&] { gantry::merge(x, x, y, before, context); },
       "merge: sizes differ: out has 4 items, but a and b together have 8"},
      {[&] { interval_expand(x, z, y, context); },
       "interval_expand: the size of values is 4, and that of offsets 3"},
      {[&] { inclusive_scan(p, 3, p + 1, add, context); }, "inclusive_scan: the output overlaps the input"},
      {[&] { gantry::sort(p, 3, p + 1, before, context); },
       "sort: the output of keys overlaps the input of keys"},
      {[&] { segmented_sort(x, x, before, context); },
       "segmented_sort: the output of keys overlaps the offsets"},
      {[&] { histogram(x, x, 0, 6, context); }, "histogram: the output overlaps the input"},
      {[&] { sorted_search(x, y, y, bound_t::lower, context); },
       "sorted_search: the output overlaps the input of keys"},
      {[&] { segmented_reduce(x, x, y, 0, add, context); },
       "segmented_reduce: the size of out is 4, and that of offsets 4"},
      {[&] { segmented_reduce(x, z, x.slice(0, 2), 0, add, context); },
       "segmented_reduce: the output overlaps the input"},
      // No name outlives its call.
      {[&] { segmented_reduce(p, 4, p, -3, y.data(), 0, add, context); },
       "a count of items or segments is -3, which is negative"},
      {[] { fixed_length(-1); }, "the fixed length -1 is negative"},
  };
  for (const auto& [call, text] : cases)
    BOOST_CHECK_EXCEPTION(call(), std::invalid_argument, says("gantry: " + text));
}
