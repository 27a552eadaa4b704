#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace gantry::detail {

/// A point in partly ordered work: for each chain of operations, how many of them come before it.
class vector_clock_t {
 public:
  std::uint32_t of(std::size_t chain) const { return chain < counts_.size() ? counts_[chain] : 0; }

  void raise(std::size_t chain, std::uint32_t count) {
    counts_.resize(std::max(counts_.size(), chain + 1));
    counts_[chain] = std::max(counts_[chain], count);
  }

  /// Moves on to the first point that includes both.
  void join(const vector_clock_t& other) {
    counts_.resize(std::max(counts_.size(), other.counts_.size()));
    for (std::size_t i = 0; i < other.counts_.size(); ++i)
      counts_[i] = std::max(counts_[i], other.counts_[i]);
  }

  bool includes(const vector_clock_t& other) const {
    for (std::size_t i = 0; i < other.counts_.size(); ++i) {
      if (of(i) < other.counts_[i]) return false;
    }
    return true;
  }

 private:
  std::vector<std::uint32_t> counts_;
};

}  // namespace gantry::detail
