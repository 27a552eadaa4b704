#pragma once

// Random calls on one buffer, each beside the serial loop that says what it must do. A call reads what
// earlier ones wrote, counts included, so a stale read anywhere shows in the end. A new primitive adds a
// member here, and its name to `kinds`.

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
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

struct is_rare_t {
  static constexpr bool runs_on_host = true;

  template <class T>
  __host__ __device__ bool operator()(const T& item) const {
    return by_first_byte_t::byte(item) == 255;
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
        device_counts_(to_mem(counts_, context)),
        device_offsets_(to_mem(offsets_, context)),
        device_keys_(to_mem(keys_, context)),
        device_numbers_(to_mem(numbers_, context)),
        device_matches_(to_mem(matches_, context)),
        device_matched_(fill(matched_, 1, context)) {}

  step_t next_step() {
    using kind_t = step_t (chain_t::*)(call_t);
    std::vector<kind_t> kinds{&chain_t::transform,        &chain_t::reduce,      &chain_t::scan,
                              &chain_t::compact,          &chain_t::scan_by_key, &chain_t::segmented_scan,
                              &chain_t::segmented_reduce, &chain_t::expand,      &chain_t::sort,
                              &chain_t::reduce_by_key,    &chain_t::unique,      &chain_t::run_length_encode,
                              &chain_t::partition,        &chain_t::find_if,     &chain_t::merge,
                              &chain_t::segmented_sort,   &chain_t::reduce_rows};
    if constexpr (sizeof(T) == 4) {  // To save compile time, one size of item stands for all in these.
      kinds.insert(kinds.end(), {&chain_t::top_k, &chain_t::search, &chain_t::join,
                                 &chain_t::reduce_without_init, &chain_t::exclusive_scan_by_key});
    }
    const int third = pick(3);
    const auto place = [&](int part) { return (third + part) % 3 * room() + pick(16); };
    call_t call{
        .in = place(0), .other = place(1), .apart = place(2), .bound = pick(most_ >> pick(8)) + pick(2)};
    call.out = pick(3) == 0 ? call.in : call.apart;
    call.counted = pick(3) == 0;
    call.counter = pick(2);
    call.segments = pick(std::min<int>(std::ssize(offsets_), most_));
    return (this->*kinds[pick(kinds.size())])(call);
  }

  /// Waits, and says whether the buffers hold what the serial loops made.
  bool agrees() const {
    return first_difference(from_mem(device_items_), items_) == -1 && from_mem(device_counts_) == counts_ &&
           from_mem(device_keys_) == keys_ && from_mem(device_numbers_) == numbers_ &&
           first_difference(from_mem(device_matches_), matches_) == -1 && device_matched_.at(0) == matched_;
  }

 private:
  /// Places in the buffer, and a count that is `bound` unless it is `counted` by an earlier call.
  struct call_t {
    int in;
    int other;
    int apart;
    int bound;
    int out = 0;  // `in` or `apart`.
    bool counted = false;
    int counter = 0;  // Which of the two counts it reads. It may write the other.
    int segments = 0;
  };

  /// Parts of the buffer lie 256 bytes apart, since an output of unknown length is taken to reach that far.
  int room() const { return most_ + 32 + 256; }
  int pick(std::size_t count) { return static_cast<int>(random_() % std::max<std::size_t>(count, 1)); }
  T* at(int place) const { return device_items_.data() + place; }
  count_t count(const call_t& c) const {
    return c.counted ? count_at(device_counts_.data() + c.counter, c.bound) : count_t(c.bound);
  }
  int size(const call_t& c) const { return c.counted ? std::min(counts_[c.counter], c.bound) : c.bound; }
  int* device_kept(const call_t& c) const { return device_counts_.data() + (1 - c.counter); }
  int& kept(const call_t& c) { return counts_[1 - c.counter]; }
  static T op(const T& a, const T& b) { return static_cast<T>(Op{}(a, b)); }

  std::vector<int> random_offsets() {
    std::vector<int> offsets{0};
    while (offsets.back() <= room()) offsets.push_back(offsets.back() + pick(std::size_t{1} << pick(12)));
    return offsets;
  }

  std::vector<short> keys_of(const std::vector<int>& offsets) const {
    std::vector<short> keys;
    for (std::size_t s = 1; s < offsets.size(); ++s) keys.resize(offsets[s], static_cast<short>(s % 3));
    keys.resize(2 * room());
    return keys;
  }

  /// Calls `visit(segment, first, last)` for the call's segments, which are cut off at its count.
  void for_each_segment(const call_t& c, const auto& visit) {
    for (int s = 0; s < c.segments; ++s)
      visit(s, std::min(offsets_[s], size(c)), std::min(offsets_[s + 1], size(c)));
  }

  /// Calls `visit(first, last)` for each run of the call's keys.
  void for_each_run(const call_t& c, const auto& visit) {
    const int count = size(c);
    const short* const keys = keys_.data() + c.in % 16;
    for (int first = 0, i = 1; i <= count; ++i) {
      if (i == count || keys[i] != keys[first]) visit(std::exchange(first, i), i);
    }
  }

  short* device_heads(const call_t& c) const { return device_keys_.data() + room() + c.apart % 16; }

  /// The same for all of them, as it writes out and counts the first key of each.
  void keep_heads(const call_t& c, const auto& visit) {
    kept(c) = 0;
    for_each_run(c, [&](int first, int last) {
      visit(first, last);
      keys_[room() + c.apart % 16 + kept(c)++] = keys_[c.in % 16 + first];
    });
  }

  void scan_serially(const call_t& c, int first, int last) {
    for (int i = first; i < last; ++i)
      items_[c.out + i] = i == first ? items_[c.in + i] : op(items_[c.out + i - 1], items_[c.in + i]);
  }

  T fold_serially(const call_t& c, int first, int last, T total) const {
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
            [=, this] { items_[c.apart] = fold_serially(c, 0, size(c), init_); }};
  }

  step_t scan(call_t c) {
    return {"inclusive_scan",
            [=, this](context_t& on) { gantry::inclusive_scan(at(c.in), count(c), at(c.out), Op{}, on); },
            [=, this] { scan_serially(c, 0, size(c)); }};
  }

  step_t compact(call_t c) {
    return {"compact",
            [=, this](context_t& on) {
              gantry::compact(at(c.in), count(c), at(c.out), by_first_byte_t{}, device_kept(c), on);
            },
            [=, this] {
              kept(c) = 0;
              for (int i = 0; i < size(c); ++i) {
                if (by_first_byte_t{}(items_[c.in + i])) items_[c.out + kept(c)++] = items_[c.in + i];
              }
            }};
  }

  step_t scan_by_key(call_t c) {
    return {"inclusive_scan_by_key",
            [=, this](context_t& on) {
              gantry::inclusive_scan_by_key(device_keys_.data() + c.in % 16, at(c.in), count(c), at(c.out),
                                            Op{}, on);
            },
            [=, this] { for_each_run(c, [&](int first, int last) { scan_serially(c, first, last); }); }};
  }

  step_t reduce_by_key(call_t c) {
    return {"reduce_by_key",
            [=, this](context_t& on) {
              gantry::reduce_by_key(device_keys_.data() + c.in % 16, at(c.in), count(c), device_heads(c),
                                    at(c.out), Op{}, device_kept(c), on);
            },
            [=, this] {
              keep_heads(c, [&](int first, int last) {
                items_[c.out + kept(c)] = fold_serially(c, first + 1, last, items_[c.in + first]);
              });
            }};
  }

  step_t unique(call_t c) {
    return {"unique",
            [=, this](context_t& on) {
              gantry::unique(device_keys_.data() + c.in % 16, count(c), device_heads(c), device_kept(c), on);
            },
            [=, this] { keep_heads(c, [](int /*first*/, int /*last*/) {}); }};
  }

  step_t run_length_encode(call_t c) {
    return {"run_length_encode",
            [=, this](context_t& on) {
              gantry::run_length_encode(device_keys_.data() + c.in % 16, count(c), device_heads(c),
                                        device_numbers_.data(), device_kept(c), on);
            },
            [=, this] { keep_heads(c, [&](int first, int last) { numbers_[kept(c)] = last - first; }); }};
  }

  step_t partition(call_t c) {
    return {"partition",
            [=, this](context_t& on) {
              gantry::partition(at(c.in), count(c), at(c.out), at(c.other), by_first_byte_t{}, device_kept(c),
                                on);
            },
            [=, this] {
              kept(c) = 0;
              for (int i = 0; i < size(c); ++i) {
                const T item = items_[c.in + i];
                items_[by_first_byte_t{}(item) ? c.out + kept(c)++ : c.other + i - kept(c)] = item;
              }
            }};
  }

  /// Its result is a count for later calls, so it looks for something rare.
  step_t find_if(call_t c) {
    return {
        "find_if",
        [=, this](context_t& on) { gantry::find_if(at(c.in), count(c), is_rare_t{}, device_kept(c), on); },
        [=, this] {
          kept(c) = std::find_if(&items_[c.in], &items_[c.in + size(c)], is_rare_t{}) - &items_[c.in];
        }};
  }

  /// Sorts two parts of the input, the second of which may be cut short by a count, and merges them.
  step_t merge(call_t c) {
    const int split = pick(c.bound);
    call_t second = c;
    second.in += split;
    second.out = second.in;
    second.bound -= split;
    call_t first = c;
    first.out = c.in;
    first.bound = split;
    return {"merge",
            [=, this](context_t& on) {
              for (const call_t& part : {first, second}) sort(part).call(on);
              gantry::merge(at(c.in), split, at(second.in), count(second), at(c.apart), by_first_byte_t{},
                            on);
            },
            [=, this] {
              for (const call_t& part : {first, second}) sort(part).model();
              const T* const middle = &items_[second.in];
              std::merge(middle - split, middle, middle, middle + size(second), &items_[c.apart],
                         by_first_byte_t{});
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
                items_[c.apart + s] = fold_serially(c, first, last, init_);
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

  step_t segmented_sort(call_t c) {
    return {"segmented_sort",
            [=, this](context_t& on) {
              gantry::segmented_sort(at(c.in), count(c), device_offsets_.data(), c.segments, at(c.out),
                                     by_first_byte_t{}, on);
            },
            [=, this] {
              if (c.out != c.in) std::copy_n(&items_[c.in], size(c), &items_[c.out]);
              for_each_segment(c, [&](int /*s*/, int first, int last) {
                std::stable_sort(&items_[c.out + first], &items_[c.out + last], by_first_byte_t{});
              });
            }};
  }

  step_t reduce_rows(call_t c) {
    const int length = 1 + pick(300);
    const int rows = c.bound / length;
    return {"segmented_reduce of rows",
            [=, this](context_t& on) {
              gantry::segmented_reduce(at(c.in), count(c), fixed_length(length), rows, at(c.apart), init_,
                                       Op{}, on);
            },
            [=, this] {
              for (int s = 0; s < rows; ++s)
                items_[c.apart + s] =
                    fold_serially(c, s * length, std::min((s + 1) * length, size(c)), init_);
            }};
  }

  step_t top_k(call_t c) {
    const int k = std::min(pick(std::size_t{2} << pick(11)), most_);
    return {"top_k",
            [=, this](context_t& on) {
              gantry::top_k(at(c.in), count(c), k, at(c.apart), nullptr, by_first_byte_t{}, on);
            },
            [=, this] {
              std::vector<T> sorted(&items_[c.in], &items_[c.in + size(c)]);
              std::stable_sort(sorted.begin(), sorted.end(), by_first_byte_t{});
              std::copy_n(sorted.begin(), std::min(k, size(c)), &items_[c.apart]);
            }};
  }

  /// Sorts the `other` part in place, and sometimes the input too. Then `call` gets that part, which has a
  /// count of its own, and `model` a function from a needle's index to its range of equal keys.
  step_t among_sorted(const char* name, call_t c, auto call, auto model) {
    c.out = c.in;
    const call_t keys{.in = c.other,
                      .other = c.other,
                      .apart = c.other,
                      .bound = pick(most_ >> pick(16)),
                      .out = c.other,
                      .counted = pick(3) == 0,
                      .counter = pick(2)};
    std::vector<step_t> sorts{sort(keys)};
    if (pick(2) == 0) sorts.push_back(sort(c));
    return {name,
            [=](context_t& on) {
              for (const step_t& step : sorts) step.call(on);
              call(keys, on);
            },
            [=, this] {
              for (const step_t& step : sorts) step.model();
              const T* const first = &items_[keys.in];
              model([&](int i) {
                const auto [lower, upper] =
                    std::equal_range(first, first + size(keys), items_[c.in + i], by_first_byte_t{});
                return std::pair<int, int>(lower - first, upper - first);
              });
            }};
  }

  step_t search(call_t c) {
    const bound_t bound = pick(2) == 0 ? bound_t::lower : bound_t::upper;
    return among_sorted(
        "sorted_search", c,
        [=, this](const call_t& keys, context_t& on) {
          gantry::sorted_search(at(c.in), count(c), at(keys.in), count(keys), device_numbers_.data(), bound,
                                by_first_byte_t{}, on);
        },
        [=, this](const auto& range_of) {
          for (int i = 0; i < size(c); ++i)
            numbers_[i] = bound == bound_t::lower ? range_of(i).first : range_of(i).second;
        });
  }

  step_t join(call_t c) {
    const int capacity = pick(most_);
    return among_sorted(
        "inner_join", c,
        [=, this](const call_t& keys, context_t& on) {
          gantry::inner_join(at(c.in), count(c), at(keys.in), count(keys), device_matches_.data(), capacity,
                             by_first_byte_t{}, device_matched_.data(), on);
        },
        [=, this](const auto& range_of) {
          matched_ = 0;
          for (int i = 0; i < size(c); ++i) {
            const auto [lower, upper] = range_of(i);
            for (int k = 0; k < upper - lower && matched_ + k < capacity; ++k)
              matches_[matched_ + k] = {i, lower + k};
            matched_ += upper - lower;
          }
        });
  }

  step_t reduce_without_init(call_t c) {
    return {"reduce without init",
            [=, this](context_t& on) { gantry::reduce(at(c.in), count(c), at(c.apart), Op{}, on); },
            [=, this] {
              if (size(c) > 0) items_[c.apart] = fold_serially(c, 1, size(c), items_[c.in]);
            }};
  }

  step_t exclusive_scan_by_key(call_t c) {
    return {"exclusive_scan_by_key",
            [=, this](context_t& on) {
              gantry::exclusive_scan_by_key(device_keys_.data() + c.in % 16, at(c.in), count(c), at(c.out),
                                            init_, Op{}, on);
            },
            [=, this] {
              for_each_run(c, [&](int first, int last) {
                std::exclusive_scan(&items_[c.in + first], &items_[c.in + last], &items_[c.out + first],
                                    init_, op);
              });
            }};
  }

  int most_;
  std::mt19937 random_;
  T init_ = random_items<T>(1, 7).front();
  std::vector<int> counts_{0, 0};
  std::vector<T> items_;
  std::vector<int> offsets_;
  std::vector<short> keys_;  // The first `room()` are only read, and the rest are for outputs.
  std::vector<int> numbers_ = std::vector<int>(room());  // Lengths of runs, and places.
  std::vector<match_t> matches_ = std::vector<match_t>(room());
  std::int64_t matched_ = 0;
  mem_t<T> device_items_;
  mem_t<int> device_counts_;
  mem_t<int> device_offsets_;
  mem_t<short> device_keys_;
  mem_t<int> device_numbers_;
  mem_t<match_t> device_matches_;
  mem_t<std::int64_t> device_matched_;
};

}  // namespace gantry::test
