#include "backing/backing.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace gantry::detail {

std::size_t backing_t::step() const noexcept {
  constexpr std::size_t unit = 2 * mebibyte;
  return std::clamp(reserved() / 128 / unit * unit, unit, 32 * mebibyte);
}

void backing_t::set_observer(chunk_observer_t observer) {
  observer_ = std::move(observer);
  if (!observer_) return;
  for (const auto& [begin, size] : chunks_) observer_(pointer_to(begin), size, true);
}

void backing_t::add_chunk(range_t chunk, placement_t& placement, const note_t& note) {
  chunks_[chunk.begin] = chunk.size;
  stats_.now_reserved(reserved() + chunk.size);
  if (observer_) observer_(pointer_to(chunk.begin), chunk.size, true);
  placement.add(chunk);
  if (note) note(chunk);
}

void backing_t::release(placement_t& idle, std::size_t bytes, range_t spare) {
  const std::size_t goal = reserved() - std::min(bytes, reserved());
  std::exception_ptr failure;
  // Small holes go first: they are the least use where they are.
  for (const range_t& hole : idle.take_all()) {
    address_t kept = hole.begin;
    auto next = chunks_.lower_bound(hole.begin);
    while (!failure && reserved() > goal && next != chunks_.end() &&
           next->first + next->second <= hole.end()) {
      const range_t chunk{next->first, next->second};
      ++next;
      if (chunk.overlaps(spare)) continue;
      try {
        give_back(chunk);
      } catch (const std::exception&) {
        failure = std::current_exception();  // The holes go back into `idle` first.
        break;
      }
      chunks_.erase(chunk.begin);
      stats_.now_reserved(reserved() - chunk.size);
      if (observer_) observer_(pointer_to(chunk.begin), chunk.size, false);
      if (kept < chunk.begin) idle.add({kept, chunk.begin - kept});
      kept = chunk.end();
    }
    if (kept < hole.end()) idle.add({kept, hole.end() - kept});
  }
  if (failure) std::rethrow_exception(failure);
}

void backing_t::build_walls(range_t range) { walls_.insert({range.begin, range.end()}); }

void backing_t::remove_walls(range_t range) {
  walls_.erase(walls_.find(range.begin));
  walls_.erase(walls_.find(range.end()));
}

}  // namespace gantry::detail
