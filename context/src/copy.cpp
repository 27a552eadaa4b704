#include <gantry/context/copy.hpp>

#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>

#include <gantry/context/capture.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>

namespace gantry {

void set_bytes(void* destination, unsigned char value, std::size_t bytes, context_t& context) {
  if (bytes == 0) return;
  if (destination == nullptr) throw std::invalid_argument("gantry: set_bytes got a null pointer");
  if (context.is_host()) {
    std::memset(destination, value, bytes);
    return;
  }
  const device_guard_t guard(context.device());
  check(cudaMemsetAsync(destination, value, bytes, context.stream()), "cudaMemsetAsync");
}

namespace detail {

std::size_t byte_count(std::int64_t count, std::size_t item_bytes, memory_space_t space) {
  if (count < 0) throw std::invalid_argument("gantry: the count " + std::to_string(count) + " is negative");
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
  if (static_cast<std::size_t>(count) > most / item_bytes) {
    throw out_of_memory_t(space, {.requested = most},
                          std::to_string(count) + " items of " + std::to_string(item_bytes) +
                              " bytes are more than an address can span");
  }
  return static_cast<std::size_t>(count) * item_bytes;
}

void copy_bytes(void* destination, const void* source, std::size_t bytes, context_t& context) {
  if (bytes == 0) return;
  if (destination == nullptr || source == nullptr)
    throw std::invalid_argument("gantry: copy got a null pointer");
  if (destination == source) return;
  if (overlap(destination, bytes, source, bytes))
    throw std::invalid_argument("gantry: copy's ranges overlap");
  if (context.is_host()) {
    std::memcpy(destination, source, bytes);
    return;
  }
  const device_guard_t guard(context.device());
  check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, context.stream()), "cudaMemcpyAsync");
}

void upload_bytes(void* destination, const void* source, std::size_t bytes, context_t& context) {
  if (bytes == 0) return;
  refuse_in_capture(context, "to_mem");
  copy_bytes(destination, source, bytes, context);
  if (context.is_host()) return;
  // The runtime has read pageable memory by now. Any other kind is read when the stream gets there.
  const device_guard_t guard(context.device());
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, source), "cudaPointerGetAttributes");
  if (attributes.type != cudaMemoryTypeUnregistered || context.props().pageableMemoryAccess != 0) {
    context.synchronize();
  }
}

void download_bytes(void* destination, const void* source, std::size_t bytes, context_t& context,
                    const char* call) {
  refuse_in_capture(context, call);
  copy_bytes(destination, source, bytes, context);
  context.synchronize();
}

}  // namespace detail
}  // namespace gantry
