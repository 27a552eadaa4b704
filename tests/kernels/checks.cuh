#pragma once

// Each primitive beside a serial loop.

#include <algorithm>
#include <cstring>
#include <vector>

#include <gantry/kernels.cuh>

#include "kernels/items.cuh"
#include "support/contexts.hpp"
#include "support/test.hpp"

namespace gantry::test {

/// The index of the first item whose bytes differ, or -1.
template <class T>
std::int64_t first_difference(const std::vector<T>& a, const std::vector<T>& b) {
  if (a.size() != b.size()) return 0;
  const auto same = [](const T& x, const T& y) { return std::memcmp(&x, &y, sizeof(T)) == 0; };  // NOLINT
  const auto found = std::mismatch(a.begin(), a.end(), b.begin(), same).first;
  return found == a.end() ? -1 : found - a.begin();
}

/// An output full of junk, which starts `offset` items into its block and has more junk after it.
template <class T>
class guarded_t {
 public:
  guarded_t(std::int64_t count, int offset, context_t& context)
      : junk_(random_items<T>(count + offset + 17, 99)), mem_(to_mem(junk_, context)), offset_(offset) {}

  T* data() const { return mem_.data() + offset_; }

  /// Checks that it starts with `items`, and that all else is as it was.
  void check(const std::vector<T>& items, const char* what) const {
    std::vector<T> expected = junk_;
    std::copy(items.begin(), items.end(), expected.begin() + offset_);
    BOOST_TEST_INFO(what);
    BOOST_TEST(first_difference(from_mem(mem_), expected) == -1);
  }

  /// Checks only what lies outside its `count` items.
  void check_guards(std::int64_t count) const {
    const std::vector<T> all = from_mem(mem_);
    check({all.begin() + offset_, all.begin() + offset_ + count}, "guards");
  }

 private:
  std::vector<T> junk_;
  mem_t<T> mem_;
  int offset_;
};

/// `init`, and then the fold of `init` and the items up to each one.
template <class T, class Item, class Op>
std::vector<T> serial_folds(const std::vector<Item>& items, T init, Op op) {
  std::vector<T> folds{init};
  for (const Item& item : items) folds.push_back(static_cast<T>(op(folds.back(), static_cast<T>(item))));
  return folds;
}

struct layout_t {
  std::int64_t count;
  int in_offset = 0;
  int out_offset = 0;
};

/// Reduces and scans random `Item`s into `T`s in every form that takes a pointer.
template <class Item, class T, class Op>
void check_folds(const layout_t& layout, Op op, context_t& context) {
  const std::int64_t count = layout.count;
  BOOST_TEST_INFO_SCOPE(count << " items of " << sizeof(Item) << " bytes into " << sizeof(T) << ", offsets "
                              << layout.in_offset << " and " << layout.out_offset);
  auto items = random_items<Item>(count + layout.in_offset, count);
  const auto input = to_mem(items, context);  // It ends with its block, so a sanitizer sees any read past it.
  Item* const in = input.data() + layout.in_offset;
  items.erase(items.begin(), items.begin() + layout.in_offset);
  const T init = random_items<T>(1, 7).front();
  const std::vector<T> folds = serial_folds(items, init, op);
  std::vector<T> inclusive;
  if (count > 0)
    inclusive = serial_folds(std::vector(items.begin() + 1, items.end()), static_cast<T>(items[0]), op);

  BOOST_TEST(first_difference<T>({gantry::reduce(in, count, init, op, context)}, {folds.back()}) == -1);
  const guarded_t<T> one(1, layout.out_offset, context);
  gantry::reduce(in, count, one.data(), init, op, context);
  one.check({folds.back()}, "reduce");

  const guarded_t<T> out(count + 1, layout.out_offset, context);
  gantry::inclusive_scan(in, count, out.data(), op, count > 0 ? one.data() : out.data(), context);
  out.check(inclusive, "inclusive scan");
  if (count > 0) one.check({inclusive.back()}, "inclusive total");
  gantry::exclusive_scan(in, count, out.data(), init, op, out.data() + count, context);
  out.check(folds, "exclusive scan");

  if constexpr (std::is_same_v<Item, T>) {
    gantry::inclusive_scan(in, count, in, op, context);
    auto scanned = from_mem(input);
    scanned.erase(scanned.begin(), scanned.begin() + layout.in_offset);
    BOOST_TEST(first_difference(scanned, inclusive) == -1);
  }
}

/// Maps random `A`s and `B`s to `T`s, and then again in place if the types allow.
template <class A, class B, class T, class Op>
void check_transform(const layout_t& layout, Op op, context_t& context) {
  const auto [count, a_offset, out_offset] = layout;
  BOOST_TEST_INFO_SCOPE(count << " items of " << sizeof(T) << " bytes, offsets " << a_offset << " and "
                              << out_offset);
  const int b_offset = a_offset * 7 % 16;
  const auto as = random_items<A>(count + a_offset, 1);
  const auto bs = random_items<B>(count + b_offset, 2);
  std::vector<T> expected(count);
  for (int i = 0; i < count; ++i) expected[i] = static_cast<T>(op(as[a_offset + i], bs[b_offset + i]));
  const auto a = to_mem(as, context);
  const auto b = to_mem(bs, context);
  const guarded_t<T> out(count, out_offset, context);
  gantry::transform(a.data() + a_offset, b.data() + b_offset, count, out.data(), op, context);
  out.check(expected, "transform");

  if constexpr (std::is_same_v<A, T>) {
    for (int i = 0; i < count; ++i) expected[i] = static_cast<T>(op(expected[i], bs[b_offset + i]));
    gantry::transform(out.data(), b.data() + b_offset, count, out.data(), op, context);
    out.check(expected, "transform in place");
  }
}

/// Reports two warps, 2 KiB of shared memory and 600 blocks: a tile is about 1 KiB, so a small input fills
/// several rows of tiles, and blocks take more than one.
class cramped_context_t : public standard_context_t {
 public:
  explicit cramped_context_t(int threads = 64, std::size_t shared_bytes = 2048)
      : props_(standard_context_t::props()) {
    props_.maxThreadsPerBlock = threads;
    props_.maxGridSize[0] = 600;
    props_.sharedMemPerBlock = props_.sharedMemPerBlockOptin = shared_bytes;
  }
  const cudaDeviceProp& props() const override { return props_; }

 private:
  cudaDeviceProp props_;
};

}  // namespace gantry::test
