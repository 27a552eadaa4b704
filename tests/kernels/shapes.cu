// Reduce and scan over every size, offset and item width.

#include <functional>
#include <random>

#include <gantry/alloc.hpp>

#include "kernels/checks.cuh"

using namespace gantry;
using namespace gantry::test;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

namespace {

using check_t = void (*)(const layout_t&, context_t&);

template <class Item, class T, class Op>
void check_with(const layout_t& layout, context_t& context) {
  check_folds<Item, T>(layout, Op{}, context);
}

struct kind_t {
  int item_bytes;
  check_t check;
};

template <class Item, class Op, class T = Item>
constexpr kind_t kind{sizeof(T), check_with<Item, T, Op>};

constexpr std::array kinds{
    kind<uint8_t, cuda::std::plus<>>,
    kind<uint16_t, std::bit_xor<>>,
    kind<uint32_t, cuda::std::plus<>>,
    kind<std::int64_t, cuda::maximum<>>,
    kind<uint8_t, cuda::std::plus<>, uint32_t>,
    kind<triangle_t<uint8_t>, times_t>,
    kind<affine_t<uint32_t>, times_t>,
    kind<triangle_t<uint32_t>, times_t>,
    kind<matrix_t, times_t>,
};

void check_around(const kind_t& items, std::int64_t count, context_t& context) {
  for (const int step : {-1, 0, 1}) items.check({count + step}, context);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(shapes)

BOOST_AUTO_TEST_CASE(around_each_warp_and_tile) {
  for_each_context([](context_t& context) {
    for (const kind_t& items : kinds) {
      for (const int count : {1, 32}) check_around(items, count, context);
      for (const int bytes : {512, 4096, 3 * 4096, 5 * 4096, 64 * 1024}) {
        check_around(items, bytes / items.item_bytes, context);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(around_each_group_and_row, *gpu_only()) {
  cramped_context_t context;
  for (const kind_t& items : {kinds[2], kinds[8]}) {
    for (const int tiles : {1, 2, 31, 32, 33, 64, 1024, 1025, 1056, 2048, 3073}) {
      check_around(items, tiles * 1024 / items.item_bytes, context);
    }
  }
  cramped_context_t one_warp(63);
  for (const kind_t& items : kinds) items.check({400'003}, one_warp);
}

BOOST_AUTO_TEST_CASE(around_each_way_to_look_back, *gpu_only()) {
  for_each_context([](context_t& context) {
    // Tiles of 4 KiB: one group, two, and the most that look back directly. Then the same at the largest tile
    // of a card with 228 KiB of shared memory to an SM.
    for (const int kib : {32 * 4, 64 * 4, 256 * 4}) {
      for (const kind_t& items : {kinds[2], kinds[8]})
        check_around(items, kib * 1024 / items.item_bytes, context);
    }
    for (const int step : {0, 1}) kinds[8].check({256 * 52 * 1024 / 16 + step}, context);
  });
}

BOOST_AUTO_TEST_CASE(matrix_products_keep_their_order_over_many_tiles) {
  for_each_context([](context_t& context) { kind<matrix_t, times_t>.check({1'200'007}, context); });
}

BOOST_AUTO_TEST_CASE(offset_pointers) {
  int turn = 0;
  for_each_context([&](context_t& context) {
    ++turn;
    for (const kind_t& items : kinds) {
      for (int offset = 0; offset < 16; ++offset) {
        items.check({45'000 / items.item_bytes + offset, offset, (offset * (2 * turn + 1) + turn) % 16},
                    context);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(random_sizes_types_offsets_and_operators) {
  std::mt19937 random(2027);
  for_each_context([&](context_t& context) {
    for (int round = 0; round < 40; ++round) {
      const kind_t& items = kinds[random() % kinds.size()];
      const auto bytes = static_cast<std::int64_t>(random() % (std::uint32_t{8} << random() % 20));
      items.check(
          {bytes / items.item_bytes, static_cast<int>(random() % 16), static_cast<int>(random() % 16)},
          context);
    }
  });
}

BOOST_AUTO_TEST_CASE(each_path_once_for_the_sanitizers, *gpu_only()) {
  caching_context_t roomy;
  cramped_context_t cramped;
  for (const kind_t& items : kinds) {
    items.check({777}, roomy);
    items.check({70'001 / items.item_bytes, 1, 3}, roomy);
  }
  kinds[2].check({300'000}, cramped);
  bare_context_t bare;
  for (context_t* context : std::initializer_list<context_t*>{&roomy, &bare}) {
    for (const kind_t& items : {kinds[2], kinds[8]}) items.check({1'300'003 / items.item_bytes}, *context);
  }
  kinds[4].check({70'001}, bare);

  using twelve_t = triangle_t<uint32_t>;
  check_transform<uint8_t, uint8_t, uint8_t>({70'001, 1, 3}, cuda::std::plus<>{}, roomy);
  check_transform<twelve_t, twelve_t, twelve_t>({7'001, 1, 3}, times_t{}, roomy);
  check_transform<twelve_t, twelve_t, twelve_t>({200'001, 2, 1}, times_t{}, cramped);
}

BOOST_AUTO_TEST_SUITE_END()
