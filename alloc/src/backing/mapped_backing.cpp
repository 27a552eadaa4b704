#include <algorithm>
#include <optional>
#include <utility>

#include <gantry/alloc/pool.hpp>

#include "backing/backing.hpp"
#include "streams.hpp"

namespace gantry::detail {
namespace {

class mapped_backing_t final : public backing_t {
 public:
  mapped_backing_t(backend_t& backend, std::size_t limit, std::vector<int> peers)
      : backing_t(std::min(limit, backend.total_bytes())),
        backend_(backend),
        page_(backend.granularity()),
        capped_(limit != no_limit),
        peers_(std::move(peers)) {}

  void grow(const growth_t& growth, placement_t& placement, const note_t& note) override {
    const std::size_t most = room(growth.ceiling) / page_ * page_;
    const auto site = most > 0 ? choose_site(growth.size, placement) : std::nullopt;
    if (!site || site->pages.size > most || !is_available(site->pages)) return;

    // A mapping costs the same at any size, but comes back only whole. So chunks are single pages where
    // their memory may be wanted elsewhere, and large otherwise.
    const bool tight =
        capped_ || is_near_full(site->pages.size) || reserved() + site->pages.size > limit() - limit() / 8;
    const std::size_t chunk_bytes = tight ? page_ : round_up(32 * mebibyte, page_);
    range_t pages = site->pages;
    const std::size_t generous = std::min(round_up(std::min(growth.piece, step()), page_), most);
    if (!tight) pages.size = std::clamp(generous, pages.size, site->gap_end - pages.begin);

    for (address_t at = pages.begin; at < pages.end(); at += chunk_bytes) {
      const range_t chunk{at, std::min(chunk_bytes, pages.end() - at)};
      if (!backend_.map(pointer_to(chunk.begin), chunk.size, peers_)) {
        device_free_ = 0;  // Others have taken memory, so the next try must ask the driver.
        return;
      }
      fill_gap(chunk);
      add_chunk(chunk, placement, note);
      mapped_since_asking_ += chunk.size;
    }
  }

  void make_room(std::size_t size, placement_t& idle, std::size_t ceiling) override {
    const auto site = choose_site(size, idle);
    if (!site) return;
    const std::size_t available = std::min(room(ceiling), backend_.free_bytes());
    if (site->pages.size > available) release(idle, site->pages.size - available, site->block);
  }

  void set_limit(std::size_t limit) override {
    backing_t::set_limit(std::min(limit, backend_.total_bytes()));
  }

  void close() override {
    for (; !extents_.empty(); extents_.pop_back()) {
      backend_.unreserve(pointer_to(extents_.back().begin), extents_.back().size);
    }
  }

 private:
  /// Where a block would go, and the pages that it lacks there.
  struct site_t {
    range_t block;
    range_t pages;
    address_t gap_end;
  };

  std::optional<site_t> site_in(range_t gap, std::size_t size, const placement_t& placement) const {
    const std::size_t below = placement.free_below(gap.begin);
    const std::size_t above = placement.free_above(gap.end());
    if (below + gap.size + above < size) return std::nullopt;
    const std::size_t lacking = round_up(size - std::min(size, std::max(below, above)), page_);
    if (lacking > gap.size) return site_t{{gap.begin - below, size}, gap, gap.end()};
    if (below >= above) return site_t{{gap.begin - below, size}, {gap.begin, lacking}, gap.end()};
    return site_t{{gap.end() + above - size, size}, {gap.end() - lacking, lacking}, gap.end()};
  }

  /// The site that needs the fewest new pages.
  std::optional<site_t> choose_site(std::size_t size, const placement_t& placement) {
    std::optional<site_t> best;
    for (const auto& [begin, end] : gaps_) {
      const auto site = site_in({begin, end - begin}, size, placement);
      if (site && (!best || site->pages.size < best->pages.size)) best = site;
    }
    if (best) return best;

    // Addresses are plentiful, and moved pages leave gaps behind, so reserve well over what can be mapped.
    for (const std::size_t wanted : {std::min(8 * limit(), 2 * backend_.total_bytes()), size}) {
      const std::size_t bytes = round_up(wanted, page_);
      const range_t extent{address_of(backend_.reserve(bytes)), bytes};
      if (extent.begin == 0) continue;
      extents_.push_back(extent);
      build_walls(extent);
      gaps_[extent.begin] = extent.end();
      return site_in(extent, size, placement);
    }
    return std::nullopt;
  }

  bool is_near_full(std::size_t wanted) const {
    return device_free_ < wanted + mapped_since_asking_ + backend_.total_bytes() / 8;
  }

  /// The driver is slow to answer, so while there is plenty it is asked only now and then.
  std::size_t device_free(std::size_t wanted) {
    if (is_near_full(wanted) || mapped_since_asking_ > backend_.total_bytes() / 32) {
      device_free_ = backend_.free_bytes();
      mapped_since_asking_ = 0;
    }
    return device_free_ - mapped_since_asking_;
  }

  /// A card that shares the host's memory can give more than it reports as free, so the driver has the last
  /// word. One mapping of the whole fails at once, where many small ones would fill the device first.
  bool is_available(range_t pages) {
    if (pages.size <= device_free(pages.size)) return true;
    if (!backend_.map(pointer_to(pages.begin), pages.size, {})) return false;
    const auto unmap = [&] { backend_.unmap(pointer_to(pages.begin), pages.size); };
    if (!attempt(unmap)) unmap();
    return true;
  }

  void fill_gap(range_t chunk) {
    const auto gap = std::prev(gaps_.upper_bound(chunk.begin));
    if (chunk.end() < gap->second) gaps_[chunk.end()] = gap->second;
    gap->second = chunk.begin;
    if (gap->first == gap->second) gaps_.erase(gap);
  }

  void give_back(range_t chunk) override {
    backend_.unmap(pointer_to(chunk.begin), chunk.size);
    const auto gap = gaps_.emplace(chunk.begin, chunk.end()).first;
    join_next(gap);
    if (gap != gaps_.begin()) join_next(std::prev(gap));
  }

  void join_next(std::map<address_t, address_t>::iterator gap) {
    const auto next = std::next(gap);
    if (next == gaps_.end() || next->first != gap->second || walls().contains(next->first)) return;
    gap->second = next->second;
    gaps_.erase(next);
  }

  backend_t& backend_;
  std::size_t page_;
  bool capped_;
  std::vector<int> peers_;
  std::vector<range_t> extents_;
  std::map<address_t, address_t> gaps_;  // Reserved addresses with nothing under them: begin and end.
  std::size_t device_free_ = 0;
  std::size_t mapped_since_asking_ = 0;
};

}  // namespace

std::unique_ptr<backing_t> make_mapped_backing(backend_t& backend, std::size_t limit,
                                               std::vector<int> peers) {
  return std::make_unique<mapped_backing_t>(backend, limit, std::move(peers));
}

}  // namespace gantry::detail
