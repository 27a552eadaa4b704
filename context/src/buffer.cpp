#include <gantry/context/buffer.hpp>

#include <stdexcept>
#include <string>
#include <utility>

#include <gantry/context/device.hpp>
#include <gantry/context/device_info.hpp>
#include <gantry/context/error.hpp>
#include <gantry/context/view.hpp>

namespace gantry::detail {

void refuse_sizes(std::int64_t size, std::int64_t other) {
  throw std::invalid_argument("gantry: the buffers' sizes differ: " + std::to_string(size) + " and " +
                              std::to_string(other) + " items");
}

void check_slice(std::int64_t first, std::int64_t count, std::size_t size) {
  if (first >= 0 && count >= 0 && std::cmp_less_equal(first, size) &&
      std::cmp_less_equal(count, size - first))
    return;
  const std::string wanted = count == 1 ? "an item at index " : std::to_string(count) + " items from index ";
  throw std::out_of_range("gantry: a buffer of " + std::to_string(size) + " items does not have " + wanted +
                          std::to_string(first));
}

void check_reachable(const void* data, const context_t* owner, memory_space_t space, context_t& context) {
  if (context.is_host()) {
    if (owner != nullptr && !owner->is_host() && space == memory_space_device)
      throw std::invalid_argument("gantry: a host context cannot reach a buffer on a GPU");
    return;
  }
  if (owner != nullptr && !owner->is_host() &&
      (space != memory_space_device || owner->device() == context.device()))
    return;
  // A kernel that touched such a buffer would end all work on the device.
  const device_guard_t guard(context.device());
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, data), "cudaPointerGetAttributes");
  if (attributes.type == cudaMemoryTypeUnregistered && context.props().pageableMemoryAccess == 0) {
    throw std::invalid_argument(
        "gantry: a GPU cannot reach this buffer in ordinary host memory: copy it with to_mem");
  }
  if (attributes.type != cudaMemoryTypeDevice || attributes.device == context.device()) return;
  // Mapped memory has one address on every device, so that alone does not tell.
  if (attributes.devicePointer == nullptr ||
      !device_info(context.device()).can_access_peer(attributes.device)) {
    throw std::invalid_argument("gantry: device " + std::to_string(context.device()) +
                                " cannot reach this buffer on device " + std::to_string(attributes.device) +
                                ": copy it between the two contexts");
  }
}

}  // namespace gantry::detail
