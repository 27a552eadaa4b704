#pragma once

#include <c10/core/CachingDeviceAllocator.h>

#include <cstdint>
#include <map>
#include <vector>

#include "framework_pools.hpp"

namespace gantry::torch {

using c10::CachingDeviceAllocator::SegmentInfo;
/// The size of each, by its address.
using chunks_t = std::map<std::uintptr_t, std::size_t>;

/// A pool as a snapshot shows it. Adjacent chunks make one expandable segment, which is given to stream 0
/// since memory moves between streams. `blocks` are in order of address, and lie within the chunks.
inline std::vector<SegmentInfo> segments_of(c10::DeviceIndex device, const chunks_t& chunks,
                                            const std::vector<detail::framework_block_t>& blocks) {
  std::vector<SegmentInfo> segments;
  for (const auto& [begin, size] : chunks) {
    if (segments.empty() || segments.back().address + segments.back().total_size != begin) {
      SegmentInfo& segment = segments.emplace_back();
      segment.device = device;
      segment.address = begin;
      segment.is_large = segment.is_expandable = true;
    }
    segments.back().total_size += size;
  }

  auto block = blocks.begin();
  for (SegmentInfo& segment : segments) {
    const std::uintptr_t end = segment.address + segment.total_size;
    std::uintptr_t reached = segment.address;
    const auto add_hole = [&](std::uintptr_t up_to) {
      if (reached < up_to) segment.blocks.emplace_back().size = up_to - reached;
    };
    for (; block != blocks.end(); ++block) {
      const auto begin = reinterpret_cast<std::uintptr_t>(block->address);
      if (begin >= end) break;
      add_hole(begin);
      auto& info = segment.blocks.emplace_back();
      info.size = detail::framework_block_t::size_for(block->requested);
      info.requested_size = block->requested;
      info.allocated = info.active = true;
      if (block->client == detail::client_t::torch)
        info.context_when_allocated = std::static_pointer_cast<c10::GatheredContext>(block->note);
      segment.requested_size += info.requested_size;
      segment.active_size = segment.allocated_size += info.size;
      reached = begin + info.size;
    }
    add_hole(end);
  }
  return segments;
}

}  // namespace gantry::torch
