#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include <gantry/context/memory_space.hpp>

#include "placement/node.hpp"

namespace gantry::detail {

/// The free lists of TLSF: ranges sorted by size, 32 bins to a doubling, under a two-level bitmap.
class bins_t {
 public:
  bins_t() = default;
  bins_t(const bins_t&) = delete;
  bins_t& operator=(const bins_t&) = delete;
  ~bins_t() = default;

  static std::uint32_t bin_of(std::size_t size) noexcept {
    const std::size_t units = size / block_alignment;
    const auto shift = static_cast<std::uint32_t>(std::bit_width((units >> (log_steps + 1)) * 2 + 1) - 1);
    return (shift << log_steps) + static_cast<std::uint32_t>(units >> shift);
  }

  void insert(node_t* node) noexcept {
    const std::uint32_t bin = bin_of(node->size);
    node_t* const first = heads_[bin];
    node->bin = bin;
    node->next = first;
    node->link = &heads_[bin];
    (first != nullptr ? first : &sink_)->link = &node->next;
    heads_[bin] = node;
    words_[bin / 64] |= bit(bin);
    summary_ |= bit(bin / 64);
  }

  // Sizes are as good as random, so this and `insert` are written to need no branch.
  void erase(node_t* node) noexcept {
    const std::uint32_t bin = node->bin;
    *node->link = node->next;
    (node->next != nullptr ? node->next : &sink_)->link = node->link;
    words_[bin / 64] &= ~bit(bin, heads_[bin] == nullptr);
    summary_ &= ~bit(bin / 64, words_[bin / 64] == 0);
  }

  /// A range of at least `size`, in constant time. Of the request's own bin it tries only the first range,
  /// which is enough for a freed block to serve its own size again.
  node_t* find(std::size_t size) const noexcept {
    if (summary_ == 0) return nullptr;
    const std::uint32_t own = bin_of(size);
    node_t* const first = heads_[own];
    if (first != nullptr && first->size >= size) return first;
    if (const std::uint64_t word = words_[own / 64] & bits_above(own)) {
      return heads_[own / 64 * 64 + std::countr_zero(word)];
    }
    const std::uint64_t later = summary_ & bits_above(own / 64);
    if (later == 0) return nullptr;
    const int index = std::countr_zero(later);
    return heads_[index * 64 + std::countr_zero(words_[index])];
  }

  /// A range that `find` passed over.
  node_t* search_own_bin(std::size_t size) const noexcept {
    node_t* node = heads_[bin_of(size)];
    while (node != nullptr && node->size < size) node = node->next;
    return node;
  }

  /// The size of some range in the highest bin, or 0.
  std::size_t largest() const noexcept {
    if (summary_ == 0) return 0;
    const std::size_t index = std::bit_width(summary_) - 1;
    return heads_[index * 64 + std::bit_width(words_[index]) - 1]->size;
  }

  /// Calls `visit` for each range of at least `size`.
  void for_each(std::size_t size, auto visit) const {
    for (std::uint32_t index = bin_of(size) / 64; index < word_count; ++index) {
      for (std::uint64_t word = words_[index]; word != 0; word &= word - 1) {
        for (node_t* node = heads_[index * 64 + std::countr_zero(word)]; node != nullptr; node = node->next) {
          if (node->size >= size) visit(node);
        }
      }
    }
  }

 private:
  static constexpr std::uint32_t log_steps = 5;
  static constexpr std::uint32_t word_count = 19;  // Reaches past any address space.

  static std::uint64_t bit(std::uint32_t index, bool value = true) noexcept {
    return static_cast<std::uint64_t>(value) << (index % 64);
  }
  static std::uint64_t bits_above(std::uint32_t index) noexcept { return ~std::uint64_t{1} << (index % 64); }

  node_t sink_;  // Takes the writes meant for a node that is not there.
  std::uint64_t summary_ = 0;
  std::array<std::uint64_t, word_count> words_{};
  std::array<node_t*, word_count * 64> heads_{};
};

/// The same for a set that mostly has one member, which then needs no bin.
class sparse_bins_t {
 public:
  void insert(node_t* node) noexcept {
    if (single_ == nullptr) {
      single_ = node;
    } else {
      others_.insert(node);
    }
  }

  void erase(node_t* node) noexcept {
    if (single_ == node) {
      single_ = nullptr;
    } else {
      others_.erase(node);
    }
  }

  node_t* find(std::size_t size) const noexcept {
    node_t* const other = others_.find(size);
    const bool fits = single_ != nullptr && single_->size >= size;
    return fits && (other == nullptr || single_->size < other->size) ? single_ : other;
  }

  node_t* search_own_bin(std::size_t size) const noexcept { return others_.search_own_bin(size); }

  std::size_t largest() const noexcept {
    return std::max(single_ != nullptr ? single_->size : 0, others_.largest());
  }

  void for_each(std::size_t size, auto visit) const {
    if (single_ != nullptr && single_->size >= size) visit(single_);
    others_.for_each(size, visit);
  }

 private:
  node_t* single_ = nullptr;
  bins_t others_;
};

}  // namespace gantry::detail
