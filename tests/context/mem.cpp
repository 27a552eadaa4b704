#include <array>
#include <list>
#include <numeric>
#include <thread>

#include "support/contexts.hpp"
#include "support/test.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

template <std::size_t size>
void check_fill(context_t& context) {
  std::array<unsigned char, size> item{};
  std::iota(item.begin(), item.end(), 1);
  for (const int count : {0, 1, 15, 17, static_cast<int>(40'000'003 / size)}) {
    BOOST_TEST((from_mem(fill(item, count, context)) == std::vector(count, item)), size << " x " << count);
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(buffers)

BOOST_AUTO_TEST_CASE(fill_repeats_items_of_any_size) {
  for_each_context([](context_t& context) {
    check_fill<3>(context);
    check_fill<4>(context);
    check_fill<16>(context);
    check_fill<17>(context);
    check_fill<1024>(context);
  });
}

BOOST_AUTO_TEST_CASE(ranges_make_the_round_trip) {
  struct no_default_t {
    explicit no_default_t(int x) : value(x) {}
    bool operator==(const no_default_t&) const = default;
    int value;
  };
  for_each_context([](context_t& context) {
    const std::vector numbers{3, 1, 4};
    for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
      BOOST_TEST(from_mem(to_mem(numbers, context, space)) == numbers);
    }
    BOOST_TEST(from_mem(to_mem(std::list{3, 1, 4}, context)) == numbers);
    const std::vector flags{true, false, true};
    BOOST_TEST((from_mem(to_mem(flags, context)) == flags));
    const std::vector odd{no_default_t(1), no_default_t(2)};
    BOOST_TEST((from_mem(to_mem(odd, context)) == odd));
    BOOST_TEST(from_mem(to_mem(std::vector<int>{}, context)).empty());
  });
}

BOOST_AUTO_TEST_CASE(moves_hand_over_and_clones_copy) {
  for_each_context([](context_t& context) {
    const misuse_log_t log;
    auto first = to_mem(std::vector{1, 2, 3, 4}, context);
    const auto clone = first.clone();
    const int* const address = first.data();
    mem_t<int> second(7, context);
    second = std::move(first);
    BOOST_TEST(second.data() == address);
    copy(second.data(), second.data() + 2, 2, context);
    BOOST_TEST(from_mem(second) == (std::vector{3, 4, 3, 4}));
    BOOST_TEST(from_mem(clone) == (std::vector{1, 2, 3, 4}));
    BOOST_CHECK_EXCEPTION(copy(second.data(), second.data() + 1, 2, context), std::invalid_argument,
                          says("overlap"));
    std::thread([gone = std::move(second)] {}).join();
    BOOST_TEST(log.messages.empty());
  });
}

BOOST_AUTO_TEST_CASE(outliving_the_context_is_reported, *host_only()) {
  const misuse_log_t log;
  void* block = nullptr;
  {
    auto context = std::make_unique<host_context_t>();
    const mem_t<int> mem(4, *context);
    block = mem.data();
    context.reset();
    BOOST_CHECK_EXCEPTION(from_mem(mem), std::logic_error, says("outlived"));
  }
  host_context_t{}.free(block, memory_space_device);
  BOOST_TEST(log.messages.size() == 1);
}

BOOST_AUTO_TEST_CASE(a_slice_is_read_filled_and_copied) {
  for_each_context([](context_t& context) {
    const auto x = to_mem(std::vector{0, 1, 2, 3, 4, 5}, context);
    const view_t<const int> middle = x.slice(1, 4).slice(1, 2);
    BOOST_TEST(from_mem(middle) == (std::vector{2, 3}));
    BOOST_TEST(x.at(5) == 5);
    copy(x.slice(4, 2), middle, context);
    copy(x.slice(0, 1), std::vector{9}, context);
    BOOST_TEST(from_mem(x) == (std::vector{9, 1, 2, 3, 2, 3}));
    BOOST_TEST(from_mem(x.slice(6, 0)).empty());
    BOOST_CHECK_EXCEPTION(x.at(6), std::out_of_range, says("6 items does not have an item at index 6"));
    BOOST_CHECK_THROW(x.slice(-1, 2), std::out_of_range);
    BOOST_CHECK_THROW(x.slice(2, INT64_MAX), std::out_of_range);
    BOOST_CHECK_EXCEPTION(copy(x, middle, context), std::invalid_argument, says("sizes differ"));

    using triple_t = std::array<char, 3>;
    std::vector<triple_t> expected(5'000);
    const auto triples = to_mem(expected, context);
    for (char first = 0; first < 18; ++first) {
      for (const int count : {4'000 - first, first % 7}) {
        const triple_t item{first, static_cast<char>(count), 'c'};
        triples.slice(first, count).fill(item);
        std::fill_n(expected.begin() + first, count, item);
        BOOST_TEST((from_mem(triples) == expected));
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(resizing_keeps_the_first_items) {
  for_each_context([](context_t& context) {
    auto x = to_mem(std::vector{1, 2, 3}, context);
    const int* const before = x.data();
    x.resize(2);
    BOOST_TEST((x.data() == before && from_mem(x) == std::vector{1, 2}));
    x.resize(100'000);
    BOOST_TEST((x.size() == 100'000 && from_mem(x.slice(0, 2)) == std::vector{1, 2}));
    BOOST_CHECK_THROW(x.resize(std::int64_t{1} << 60), out_of_memory_t);
    BOOST_CHECK_THROW(x.resize(-1), std::invalid_argument);
    BOOST_TEST((x.size() == 100'000 && x.at(1) == 2));
    BOOST_CHECK_EXCEPTION(mem_t<int>().resize(1), std::logic_error, says("no context"));
  });
}

BOOST_AUTO_TEST_SUITE_END()
