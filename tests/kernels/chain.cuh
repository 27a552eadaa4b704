#pragma once

// Random calls on one buffer, each beside the serial loop that says what it must do. A call reads what
// earlier ones wrote, counts included, so a stale read anywhere shows in the end. A new primitive adds a
// member here, and its name to `kinds`.

#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <vector>

#include <gantry/sort.cuh>

#include "kernels/checks.cuh"

namespace gantry::test {

/// Sees an item as its first byte, which gives ties and runs.
struct by_first_byte_t {
  static constexpr bool runs_on_host = true;

  template <class T>
  __host__ __device__ static int byte(const T& item) {
    return *reinterpret_cast<const std::uint8_t*>(&item);
  }
  template <class T>
  __host__ __device__ bool operator()(const T& item) const {
    return byte(item) % 8 != 3;
  }
  template <class T>
  __host__ __device__ bool operator()(const T& a, const T& b) const {
    return byte(a) < byte(b);
  }
};

struct step_t {
  const char* name;
  std::function<void(context_t&)> call;
  std::function<void()> model;
};

template <class T, class Op>
class chain_t {
 public:
  chain_t(int most, unsigned seed, context_t& context)
      : most_(most),
        random_(seed),
        items_(random_items<T>(3 * room(), seed)),
        offsets_(random_offsets()),
        keys_(keys_of(offsets_)),
        device_items_(to_mem(items_, context)),
        device_count_(fill(kept_, 1, context)),
        device_offsets_(to_mem(offsets_, context)),
        device_keys_(to_mem(keys_, context)) {}

  step_t next_step() {
    using kind_t = step_t (chain_t::*)(call_t);
    constexpr std::array<kind_t, 9> kinds{
        &chain_t::transform,        &chain_t::reduce,      &chain_t::scan,
        &chain_t::compact,          &chain_t::scan_by_key, &chain_t::segmented_scan,
        &chain_t::segmented_reduce, &chain_t::expand,      &chain_t::sort};
    const int third = pick(3);
    const auto place = [&](int part) { return (third + part) % 3 * room() + pick(16); };
    call_t call{
        .in = place(0), .other = place(1), .apart = place(2), .bound = pick(most_ >> pick(8)) + pick(2)};
    call.out = pick(3) == 0 ? call.in : call.apart;
    call.counted = pick(3) == 0;
    call.segments = pick(std::min<int>(std::ssize(offsets_), most_));
    return (this->*kinds[pick(kinds.size())])(call);
  }

  /// Waits, and says whether the buffers hold what the serial loops made.
  bool agrees() const {
    return first_difference(from_mem(device_items_), items_) == -1 && device_count_.at(0) == kept_;
  }

 private:
  /// Places in the buffer, and a count that is `bound` unless it is `counted` by an earlier compact.
  struct call_t {
    int in;
    int other;
    int apart;
    int bound;
    int out = 0;  // `in` or `apart`.
    bool counted = false;
    int segments = 0;
  };

  int room() const { return most_ + 32; }
  int pick(std::size_t count) { return static_cast<int>(random_() % std::max<std::size_t>(count, 1)); }
  T* at(int place) const { return device_items_.data() + place; }
  count_t count(const call_t& c) const {
    return c.counted ? count_at(device_count_.data(), c.bound) : count_t(c.bound);
  }
  int size(const call_t& c) const { return c.counted ? std::min(kept_, c.bound) : c.bound; }
  static T op(const T& a, const T& b) { return static_cast<T>(Op{}(a, b)); }

  std::vector<int> random_offsets() {
    std::vector<int> offsets{0};
    while (offsets.back() <= room()) offsets.push_back(offsets.back() + pick(std::size_t{1} << pick(12)));
    return offsets;
  }

  static std::vector<short> keys_of(const std::vector<int>& offsets) {
    std::vector<short> keys;
    for (std::size_t s = 1; s < offsets.size(); ++s) keys.resize(offsets[s], static_cast<short>(s % 3));
    return keys;
  }

  /// Calls `visit(segment, first, last)` for the call's segments, which are cut off at its count.
  void for_each_segment(const call_t& c, const auto& visit) {
    for (int s = 0; s < c.segments; ++s)
      visit(s, std::min(offsets_[s], size(c)), std::min(offsets_[s + 1], size(c)));
  }

  void scan_serially(const call_t& c, int first, int last) {
    for (int i = first; i < last; ++i)
      items_[c.out + i] = i == first ? items_[c.in + i] : op(items_[c.out + i - 1], items_[c.in + i]);
  }

  T fold_serially(const call_t& c, int first, int last) const {
    T total = init_;
    for (int i = first; i < last; ++i) total = op(total, items_[c.in + i]);
    return total;
  }

  step_t transform(call_t c) {
    return {
        "transform",
        [=, this](context_t& on) { gantry::transform(at(c.in), at(c.other), count(c), at(c.out), Op{}, on); },
        [=, this] {
          for (int i = 0; i < size(c); ++i) items_[c.out + i] = op(items_[c.in + i], items_[c.other + i]);
        }};
  }

  step_t reduce(call_t c) {
    return {"reduce",
            [=, this](context_t& on) { gantry::reduce(at(c.in), count(c), at(c.apart), init_, Op{}, on); },
            [=, this] { items_[c.apart] = fold_serially(c, 0, size(c)); }};
  }

  step_t scan(call_t c) {
    return {"inclusive_scan",
            [=, this](context_t& on) { gantry::inclusive_scan(at(c.in), count(c), at(c.out), Op{}, on); },
            [=, this] { scan_serially(c, 0, size(c)); }};
  }

  step_t compact(call_t c) {
    return {"compact",
            [=, this](context_t& on) {
              gantry::compact(at(c.in), c.bound, at(c.out), by_first_byte_t{}, device_count_.data(), on);
            },
            [=, this] {
              kept_ = 0;
              for (int i = 0; i < c.bound; ++i) {
                if (by_first_byte_t{}(items_[c.in + i])) items_[c.out + kept_++] = items_[c.in + i];
              }
            }};
  }

  step_t scan_by_key(call_t c) {
    return {"inclusive_scan_by_key",
            [=, this](context_t& on) {
              gantry::inclusive_scan_by_key(device_keys_.data() + c.in % 16, at(c.in), count(c), at(c.out),
                                            Op{}, on);
            },
            [=, this] {
              const short* const keys = keys_.data() + c.in % 16;
              for (int first = 0, i = 1; i <= size(c); ++i) {
                if (i == size(c) || keys[i] != keys[first]) scan_serially(c, std::exchange(first, i), i);
              }
            }};
  }

  step_t segmented_scan(call_t c) {
    return {"segmented_inclusive_scan",
            [=, this](context_t& on) {
              gantry::segmented_inclusive_scan(at(c.in), count(c), device_offsets_.data(), c.segments,
                                               at(c.out), Op{}, on);
            },
            [=, this] {
              for_each_segment(c, [&](int /*s*/, int first, int last) { scan_serially(c, first, last); });
            }};
  }

  /// Offsets beyond the count would be bad ones, so this call has only the segments that fit.
  step_t segmented_reduce(call_t c) {
    c.counted = false;
    while (offsets_[c.segments] > c.bound) --c.segments;
    return {"segmented_reduce",
            [=, this](context_t& on) {
              gantry::segmented_reduce(at(c.in), c.bound, device_offsets_.data(), c.segments, at(c.apart),
                                       init_, Op{}, on);
            },
            [=, this] {
              for_each_segment(c, [&](int s, int first, int last) {
                items_[c.apart + s] = fold_serially(c, first, last);
              });
            }};
  }

  step_t expand(call_t c) {
    c.counted = false;
    while (offsets_[c.segments] > c.bound) --c.segments;
    return {"interval_expand",
            [=, this](context_t& on) {
              gantry::interval_expand(at(c.in), c.bound, device_offsets_.data(), c.segments, at(c.apart), on);
            },
            [=, this] {
              for_each_segment(c, [&](int s, int first, int last) {
                std::fill(&items_[c.apart + first], &items_[c.apart + last], items_[c.in + s]);
              });
            }};
  }

  step_t sort(call_t c) {
    return {"sort",
            [=, this](context_t& on) { gantry::sort(at(c.in), c.bound, at(c.out), by_first_byte_t{}, on); },
            [=, this] {
              std::vector<T> sorted(&items_[c.in], &items_[c.in + c.bound]);
              std::stable_sort(sorted.begin(), sorted.end(), by_first_byte_t{});
              std::ranges::copy(sorted, &items_[c.out]);
            }};
  }

  int most_;
  std::mt19937 random_;
  T init_ = random_items<T>(1, 7).front();
  int kept_ = 0;
  std::vector<T> items_;
  std::vector<int> offsets_;
  std::vector<short> keys_;
  mem_t<T> device_items_;
  mem_t<int> device_count_;
  mem_t<int> device_offsets_;
  mem_t<short> device_keys_;
};

}  // namespace gantry::test
