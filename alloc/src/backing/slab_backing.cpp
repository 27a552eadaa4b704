#include <algorithm>
#include <utility>

#include <gantry/context/error.hpp>

#include "backing/backing.hpp"
#include "order/core.hpp"
#include "pool/annotations.hpp"
#include "private_stream.hpp"

namespace gantry::detail {
namespace {

class slab_backing_t final : public backing_t {
 public:
  slab_backing_t(backend_t& backend, std::size_t limit, memory_space_t space,
                 std::shared_ptr<allocator_t> upstream, core_t* below, annotations_t* annotations)
      : backing_t(limit),
        backend_(backend),
        space_(space),
        upstream_(std::move(upstream)),
        below_(below),
        annotations_(annotations),
        stream_(backend) {}

  void grow(const growth_t& growth, placement_t& placement, const note_t& note) override {
    const std::size_t size = growth.size;
    if (size > room(growth.ceiling)) return;
    // No block spans two slabs, so slabs are more generous than mapped chunks.
    const std::size_t generous =
        round_up(std::max(size, std::min(reserved() / 8, 64 * mebibyte)), 2 * mebibyte);
    const range_t slab = get_up_to(std::min(room(growth.ceiling), generous), size);
    if (slab.begin == 0) return;
    build_walls(slab);
    if (annotations_ != nullptr) annotations_->add_slab(slab);
    add_chunk(slab, placement, note);
  }

  void make_room(std::size_t size, placement_t& idle, std::size_t ceiling) override {
    release(idle, size > room(ceiling) ? reserved() + size - std::min(limit(), ceiling) : size, {});
  }

  void shrink(placement_t& idle) override {
    backing_t::shrink(idle);
    if (upstream_) backend_.run_on_device([&] { upstream_->trim(); });
  }

 private:
  /// Only the `least` is worth a shortage in the pool below. That says no to more so cheaply that a slab can
  /// shrink by halves, and still serve many blocks.
  range_t get_up_to(std::size_t most, std::size_t least) {
    for (effort_t effort = effort_t::wait; (most -= most % piece_unit) > least; most /= 2) {
      const range_t slab = get(most, std::exchange(effort, effort_t::no_wait));
      if (slab.begin != 0) return slab;
      if (below_ == nullptr) break;
    }
    return get(least, effort_t::all);
  }

  range_t get(std::size_t bytes, effort_t effort) {
    if (!upstream_) return {address_of(backend_.alloc(bytes, space_)), bytes};
    cudaStream_t const stream = stream_.get();
    void* slab = nullptr;
    try {
      backend_.run_on_device([&] {
        slab = below_ != nullptr ? below_->alloc({bytes, space_, stream}, effort)
                                 : upstream_->alloc(bytes, space_, stream);
      });
      backend_.synchronize(stream);  // Now any stream may use it.
    } catch (const std::bad_alloc&) {
      return {0, bytes};
    } catch (const cuda_error_t&) {
      backend_.run_on_device([&] { upstream_->free(slab, space_, stream); });
      throw;
    }
    return {address_of(slab), bytes};
  }

  void give_back(range_t slab) override {
    if (annotations_ != nullptr) annotations_->remove_slab(slab);
    if (upstream_) {
      backend_.run_on_device([&] { upstream_->free(pointer_to(slab.begin), space_, stream_.get()); });
    } else {
      backend_.free(pointer_to(slab.begin), space_);
    }
    remove_walls(slab);
  }

  backend_t& backend_;
  memory_space_t space_;
  std::shared_ptr<allocator_t> upstream_;
  core_t* below_;
  annotations_t* annotations_;
  private_stream_t stream_;
};

}  // namespace

std::unique_ptr<backing_t> make_slab_backing(backend_t& backend, std::size_t limit, memory_space_t space,
                                             std::shared_ptr<allocator_t> upstream, core_t* below,
                                             annotations_t* annotations) {
  return std::make_unique<slab_backing_t>(backend, limit, space, std::move(upstream), below, annotations);
}

}  // namespace gantry::detail
