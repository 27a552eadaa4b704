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
    for (int i = 0; i < live; ++i) blocks_.push_back(target_.alloc(sizes_.emplace_back(size())));
    for (int i = 0; i < pairs; ++i) {
      const turn_t& turn = turns_.emplace_back(turn_t{static_cast<std::uint32_t>(random() % live), size()});
      sizes_[turn.slot] = turn.bytes;
    }
    run();
  }
  churn_t(const churn_t&) = delete;
  churn_t& operator=(const churn_t&) = delete;
  ~churn_t() {
    for (void* const block : blocks_) target_.free(block);
  }

  void run() {
    for (const turn_t& turn : turns_) {
      target_.free(blocks_[turn.slot]);
      blocks_[turn.slot] = target_.alloc(turn.bytes);
    }
  }

  void check() const {
    std::vector<std::pair<std::uintptr_t, std::size_t>> spans(blocks_.size());
    for (std::size_t i = 0; i < spans.size(); ++i)
      spans[i] = {reinterpret_cast<std::uintptr_t>(blocks_[i]), sizes_[i]};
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
  std::vector<void*> blocks_;
  std::vector<std::uint32_t> sizes_;  // As a run leaves them.
  std::vector<turn_t> turns_;
};

}  // namespace gantry::bench
