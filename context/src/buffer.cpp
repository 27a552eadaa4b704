#include <gantry/context/buffer.hpp>

#include <stdexcept>
#include <string>
#include <utility>

#include <gantry/context/device.hpp>
#include <gantry/context/device_info.hpp>
#include <gantry/context/error.hpp>
#include <gantry/context/view.hpp>

namespace gantry::detail {
namespace {

[[noreturn]] void refuse_size(const named_buffer_t& range, const std::string& reason, std::int64_t needed) {
  refuse("sizes differ: " + std::string(range.name) + " has " + std::to_string(range.size) +
         (range.size == 1 ? " item, but " : " items, but ") + reason + ' ' + std::to_string(needed));
}

cudaPointerAttributes attributes_of(const void* data, context_t& context) {
  const device_guard_t guard(context.device());
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, data), "cudaPointerGetAttributes");
  return attributes;
}

/// A kernel that touched such memory would end all work on the device.
bool is_for_host_alone(const cudaPointerAttributes& attributes, context_t& context) {
  return attributes.type == cudaMemoryTypeUnregistered && context.props().pageableMemoryAccess == 0;
}

}  // namespace

void check_size(const named_buffer_t& range, const char* reason, std::int64_t needed, context_t& context) {
  if (reachable_size(range, context) != needed) refuse_size(range, reason, needed);
}

void check_same_size(const named_buffer_t& first, const named_buffer_t& range) {
  if (range.size != first.size) refuse_size(range, std::string(first.name) + " has", first.size);
}

std::int64_t common_size(context_t& context, std::initializer_list<named_buffer_t> buffers) {
  for (const named_buffer_t& range : buffers) {
    reachable_size(range, context);
    check_same_size(*buffers.begin(), range);
  }
  return buffers.begin()->size;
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
      refuse("a host context cannot reach a buffer on a GPU");
    return;
  }
  if (owner != nullptr && !owner->is_host() &&
      (space != memory_space_device || owner->device() == context.device()))
    return;
  const cudaPointerAttributes attributes = attributes_of(data, context);
  if (is_for_host_alone(attributes, context))
    refuse("a GPU cannot reach this buffer in ordinary host memory: copy it with to_mem");
  if (attributes.type != cudaMemoryTypeDevice || attributes.device == context.device()) return;
  // Mapped memory has one address on every device, so that alone does not tell.
  if (attributes.devicePointer == nullptr ||
      !device_info(context.device()).can_access_peer(attributes.device)) {
    refuse("device " + std::to_string(context.device()) + " cannot reach this buffer on device " +
           std::to_string(attributes.device) + ": copy it between the two contexts");
  }
}

void check_result_place(const char* name, const void* place, context_t& context) {
  // Asking the driver would slow every call, so it is asked only about what may be a caller's local variable.
  constexpr std::size_t near_bytes = std::size_t{1} << 20;
  const bool may_be_local = overlap(place, near_bytes, __builtin_frame_address(0), near_bytes);
  if (may_be_local && !context.is_host() && is_for_host_alone(attributes_of(place, context), context)) {
    refuse(name, " points to a variable on the host, which a GPU cannot write: pass the data() of a mem_t");
  }
}

}  // namespace gantry::detail
