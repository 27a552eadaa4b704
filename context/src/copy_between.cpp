#include <gantry/context/copy.hpp>

#include <gantry/context/capture.hpp>
#include <gantry/context/device_info.hpp>
#include <gantry/context/error.hpp>
#include <gantry/context/wait.hpp>

namespace gantry::detail {
namespace {

bool is_device_memory(const void* pointer) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "cudaPointerGetAttributes");
  return attributes.type == cudaMemoryTypeDevice;
}

/// Lets copies go straight from one device to the other. Where that fails, the driver stages them.
void try_peer_access(int device, int peer) {
  if (!device_info(device).can_access_peer(peer)) return;
  const device_guard_t guard(device);
  succeeded(cudaDeviceEnablePeerAccess(peer, 0));  // It also fails if access is already on.
}

void copy_between_gpus(void* destination, context_t& to, const void* source, context_t& from,
                       std::size_t bytes) {
  const int to_device = to.device();
  const int from_device = from.device();
  const device_guard_t guard(to_device);
  if (to_device == from_device || !is_device_memory(destination) || !is_device_memory(source)) {
    copy_bytes(destination, source, bytes, to);
    return;
  }
  try_peer_access(to_device, from_device);
  try_peer_access(from_device, to_device);
  // Unlike cudaMemcpyAsync, this also takes pool memory that is not mapped for the peer.
  check(cudaMemcpyPeerAsync(destination, to_device, source, from_device, bytes, to.stream()),
        "cudaMemcpyPeerAsync");
}

}  // namespace

void copy_bytes(void* destination, context_t& to, const void* source, context_t& from, std::size_t bytes) {
  if (bytes == 0) return;
  if (to.is_host() || from.is_host()) {
    // A host context's work is done when its call returns, and its memory may go at once.
    context_t& runner = to.is_host() ? from : to;
    download_bytes(destination, source, bytes, runner, "a copy to or from a host context");
    return;
  }
  wait_for(to, from);
  copy_between_gpus(destination, to, source, from, bytes);
  wait_for(from, to);
}

}  // namespace gantry::detail
