#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace gantry::sim {

/// A vector clock: for each stream, how many of its operations come before some point.
class moment_t {
 public:
  std::size_t of(std::size_t stream) const { return stream < counts_.size() ? counts_[stream] : 0; }

  void tick(std::size_t stream) {
    counts_.resize(std::max(counts_.size(), stream + 1));
    ++counts_[stream];
  }

  /// Moves on to the first moment that includes both.
  void join(const moment_t& other) {
    counts_.resize(std::max(counts_.size(), other.counts_.size()));
    for (std::size_t i = 0; i < other.counts_.size(); ++i)
      counts_[i] = std::max(counts_[i], other.counts_[i]);
  }

  bool includes(const moment_t& other) const {
    for (std::size_t i = 0; i < other.counts_.size(); ++i) {
      if (of(i) < other.counts_[i]) return false;
    }
    return true;
  }

 private:
  std::vector<std::size_t> counts_;
};

}  // namespace gantry::sim
