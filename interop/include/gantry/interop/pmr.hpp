#pragma once

#include <algorithm>
#include <cstddef>
#include <memory_resource>
#include <stdexcept>

#include <gantry/alloc/detail/alignment.hpp>
#include <gantry/context/abstract_context.hpp>

namespace gantry {

/// A context's pinned or managed memory, for `std::pmr` containers. The context must outlive it. A container
/// may go out of scope while work queued on that context still uses its trivially destructible items.
class pmr_resource_t final : public std::pmr::memory_resource {
 public:
  explicit pmr_resource_t(context_t& context, memory_space_t space = memory_space_host)
      : context_(&context), space_(space) {
    if (space != memory_space_host && space != memory_space_managed) {
      throw std::invalid_argument("gantry: std::pmr needs memory that the CPU can reach: pinned or managed");
    }
  }

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    bytes = detail::padded(std::max<std::size_t>(bytes, 1), alignment);  // The standard forbids null.
    return detail::align_block(context_, context_->alloc(bytes, space_), space_, alignment);
  }

  void do_deallocate(void* block, std::size_t /*bytes*/, std::size_t alignment) override {
    context_->free(detail::unalign_block(context_, block, space_, alignment), space_);
  }

  bool do_is_equal(const memory_resource& other) const noexcept override {
    const auto* const same = dynamic_cast<const pmr_resource_t*>(&other);
    return same != nullptr && same->context_ == context_ && same->space_ == space_;
  }

  context_t* context_;
  memory_space_t space_;
};

}  // namespace gantry
