#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "support/bench.hpp"

namespace gantry::bench {

/// Keeps a number of blocks live, and replaces random ones. Sizes are log-uniform from 256 B to 4 MiB.
template <class Target>
class churn_t {
 public:
  /// A run replaces `pairs` blocks.
  churn_t(Target& target, int live, int pairs, unsigned seed) : target_(target) {
    std::mt19937 random(seed);
    const auto size = [&] {
      return static_cast<std::uint32_t>(std::exp2(std::uniform_real_distribution(8.0, 22.0)(random)));
    };
    for (int i = 0; i < live; ++i) {
      const std::uint32_t bytes = size();
      blocks_.emplace_back(target_.alloc(bytes), bytes);
    }
    for (int i = 0; i < pairs; ++i) turns_.push_back({static_cast<std::uint32_t>(random() % live), size()});
    run();
  }
  churn_t(const churn_t&) = delete;
  churn_t& operator=(const churn_t&) = delete;
  ~churn_t() {
    for (const auto& [block, bytes] : blocks_) target_.free(block, bytes);
  }

  void run() {
    for (const turn_t& turn : turns_) {
      auto& [block, bytes] = blocks_[turn.slot];
      target_.free(block, bytes);
      bytes = turn.bytes;
      block = target_.alloc(bytes);
    }
  }

  void check() const {
    std::vector<std::pair<std::uintptr_t, std::size_t>> spans(blocks_.size());
    for (std::size_t i = 0; i < spans.size(); ++i)
      spans[i] = {reinterpret_cast<std::uintptr_t>(blocks_[i].first), blocks_[i].second};
    std::ranges::sort(spans);
    const auto overlap = [](const auto& a, const auto& b) { return a.first + a.second > b.first; };
    require(spans.front().first != 0 && std::ranges::adjacent_find(spans, overlap) == spans.end(),
            "the live blocks");
  }

 private:
  struct turn_t {
    std::uint32_t slot;
    std::uint32_t bytes;
  };

  Target& target_;
  std::vector<std::pair<void*, std::size_t>> blocks_;
  std::vector<turn_t> turns_;
};

}  // namespace gantry::bench
