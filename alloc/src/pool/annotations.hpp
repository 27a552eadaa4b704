#pragma once

#include <map>
#include <memory>
#include <set>

#include <gantry/context/memory_space.hpp>

#include "range.hpp"

struct nvtxMemHeap_v1;

namespace gantry::detail {

/// Tells compute-sanitizer, through NVTX, which bytes of a pool's slabs are blocks.
class annotations_t {
 public:
  /// Follows each block, so that an overrun cannot land in the next one unseen.
  static constexpr std::size_t red_zone = block_alignment;

  /// Null unless the process runs under compute-sanitizer.
  static std::unique_ptr<annotations_t> if_wanted();

  void add_slab(range_t slab);
  void remove_slab(range_t slab);
  void add_block(range_t block);
  /// Does nothing unless a block starts at `address`.
  void remove_block(address_t address);

 private:
  std::map<address_t, nvtxMemHeap_v1*> slabs_;
  std::set<address_t> blocks_;
};

}  // namespace gantry::detail
