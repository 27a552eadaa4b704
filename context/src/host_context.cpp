#include <gantry/context/host_context.hpp>

#include <algorithm>
#include <cstdint>
#include <new>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <utility>

#include <gantry/context/detail/block_registry.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/error.hpp>

namespace gantry {
namespace {

constexpr std::align_val_t alignment{block_alignment};

}  // namespace

host_context_t::host_context_t() {
  std::ranges::copy(std::string_view("host"), props_.name);
  props_.multiProcessorCount = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

void* host_context_t::alloc(std::size_t bytes, memory_space_t space) {
  if (bytes == 0) return nullptr;
  auto& blocks = detail::immortal<detail::host_blocks_t>();
  // The aligned operator new rounds the size up, which wraps near SIZE_MAX.
  void* const block = bytes <= PTRDIFF_MAX ? ::operator new(bytes, alignment, std::nothrow) : nullptr;
  if (block == nullptr) {
    const std::size_t live = blocks.live_bytes(space);
    throw out_of_memory_t(space, {.requested = bytes, .live = live, .reserved = live},
                          "this is a host context");
  }
  blocks.add(block, bytes, space);
  return block;
}

void host_context_t::free(void* block, memory_space_t space) {
  if (block != nullptr && detail::immortal<detail::host_blocks_t>().remove(block, space)) {
    ::operator delete(block, alignment);
  }
}

void host_context_t::timer_begin() { timer_start_ = std::chrono::steady_clock::now(); }

double host_context_t::timer_end() {
  const auto start = std::exchange(timer_start_, std::nullopt);
  if (!start) throw std::logic_error("gantry: timer_end was called without timer_begin");
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - *start).count();
}

}  // namespace gantry
