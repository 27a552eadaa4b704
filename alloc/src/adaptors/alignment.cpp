#include <gantry/alloc/detail/alignment.hpp>

#include <bit>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include <gantry/alloc/adaptors.hpp>
#include <gantry/context/detail/immortal.hpp>

#include "range.hpp"

namespace gantry {
namespace detail {

/// It has external linkage, so that shared libraries that each link Gantry still share one.
struct aligned_blocks_t {  // NOLINT(misc-use-internal-linkage)
  std::mutex mutex;
  std::map<std::tuple<const void*, void*, memory_space_t>, void*> origins;
};

std::size_t padded(std::size_t bytes, std::size_t alignment) {
  if (!std::has_single_bit(alignment)) {
    throw std::invalid_argument("gantry: an alignment must be a power of two, and this is " +
                                std::to_string(alignment));
  }
  if (bytes == 0 || bytes > max_block_bytes || alignment <= block_alignment) return bytes;
  return bytes + alignment - block_alignment;
}

void* align_block(const void* owner, void* block, memory_space_t space, std::size_t alignment) {
  if (block == nullptr || alignment <= block_alignment) return block;
  void* const aligned = pointer_to(round_up(address_of(block), alignment));
  auto& blocks = immortal<aligned_blocks_t>();
  const std::scoped_lock lock(blocks.mutex);
  blocks.origins[{owner, aligned, space}] = block;
  return aligned;
}

void* origin_of(const void* owner, void* aligned, memory_space_t space) {
  auto& blocks = immortal<aligned_blocks_t>();
  const std::scoped_lock lock(blocks.mutex);
  const auto found = blocks.origins.find({owner, aligned, space});
  return found != blocks.origins.end() ? found->second : aligned;
}

void* unalign_block(const void* owner, void* aligned, memory_space_t space, std::size_t alignment) noexcept {
  if (alignment <= block_alignment) return aligned;
  auto& blocks = immortal<aligned_blocks_t>();
  const std::scoped_lock lock(blocks.mutex);
  const auto entry = blocks.origins.extract({owner, aligned, space});
  return entry ? entry.mapped() : aligned;
}

}  // namespace detail

namespace {

class alignment_adaptor_t final : public adaptor_t {
 public:
  alignment_adaptor_t(const std::shared_ptr<allocator_t>& upstream, std::size_t alignment)
      : adaptor_t(upstream), owner_(upstream.get()), alignment_(alignment) {
    detail::padded(0, alignment);
  }

  void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    void* const block = adaptor_t::alloc(detail::padded(bytes, alignment_), space, stream);
    return detail::align_block(owner_, block, space, alignment_);
  }

  void free(void* block, memory_space_t space, cudaStream_t stream) noexcept override {
    adaptor_t::free(detail::unalign_block(owner_, block, space, alignment_), space, stream);
  }

  bool record_use(void* block, memory_space_t space, cudaStream_t stream) override {
    return adaptor_t::record_use(detail::origin_of(owner_, block, space), space, stream);
  }

 private:
  const void* owner_;
  std::size_t alignment_;
};

}  // namespace

std::shared_ptr<allocator_t> with_alignment(const std::shared_ptr<allocator_t>& upstream,
                                            std::size_t alignment) {
  return std::make_shared<alignment_adaptor_t>(upstream, alignment);
}

}  // namespace gantry
