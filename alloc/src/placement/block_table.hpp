#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "placement/node.hpp"

namespace gantry::detail {

/// Live blocks by address: a hash table chained through the nodes.
class block_table_t {
 public:
  /// Kept sparse, since a collision costs a mispredicted branch.
  bool is_full() const noexcept { return count_ >= capacity_; }

  void grow() {
    const auto old = std::exchange(buckets_, std::vector<node_t*>(buckets_.size() * 2));
    --shift_;
    capacity_ *= 2;
    count_ = 0;
    for (node_t* node : old) {
      while (node != nullptr) insert(std::exchange(node, node->next));
    }
  }

  void insert(node_t* node) noexcept {
    node->next = std::exchange(bucket(node->begin), node);
    ++count_;
  }

  /// Null if no block starts at `address`.
  node_t* remove(address_t address) noexcept {
    for (node_t** link = &bucket(address); *link != nullptr; link = &(*link)->next) {
      if ((*link)->begin == address) [[likely]] {
        --count_;
        return std::exchange(*link, (*link)->next);
      }
    }
    return nullptr;
  }

  bool contains(address_t address) const noexcept {
    const node_t* node = buckets_[hash(address, shift_)];
    while (node != nullptr && node->begin != address) node = node->next;
    return node != nullptr;
  }

  std::size_t size() const noexcept { return count_; }

  std::vector<range_t> blocks() const {
    std::vector<range_t> all;
    for (const node_t* node : buckets_) {
      for (; node != nullptr; node = node->next) all.push_back({node->begin, node->size});
    }
    return all;
  }

 private:
  static constexpr int first_bits = 8;

  node_t*& bucket(address_t address) noexcept { return buckets_[hash(address, shift_)]; }

  std::vector<node_t*> buckets_ = std::vector<node_t*>(1 << first_bits);
  int shift_ = 64 - first_bits;
  std::size_t count_ = 0;
  std::size_t capacity_ = (1 << first_bits) / 4;
};

}  // namespace gantry::detail
