// `fill` is compiled into the library, so that a plain C++ file can call it.

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include <gantry/context/copy.hpp>
#include <gantry/context/detail/call_scope.hpp>
#include <gantry/context/detail/kernel.hpp>

namespace gantry::detail {
namespace {

constexpr unsigned vector_bytes = sizeof(uint4);

/// An item, repeated so that 16 bytes can be read from any offset within its first copy.
template <std::size_t most_item_bytes>
struct pattern_t {
  unsigned char bytes[most_item_bytes + vector_bytes];
};

/// The grid's stride is a whole number of items, so each thread writes the same 16 bytes throughout. `head`
/// bytes come before the first aligned vector.
template <class Pattern>
__global__ void fill_kernel(unsigned char* first, std::size_t bytes, unsigned item_bytes, unsigned head,
                            std::size_t stride, const __grid_constant__ Pattern pattern) {
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  std::size_t slot = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (std::size_t i = slot; i < head; i += threads) first[i] = pattern.bytes[i];
  for (; slot < stride; slot += threads) {
    std::size_t at = head + slot * vector_bytes;
    const unsigned char* const mine = pattern.bytes + at % item_bytes;
    uint4 vector;
    memcpy(&vector, mine, vector_bytes);
    for (; at + vector_bytes <= bytes; at += stride * vector_bytes)
      *reinterpret_cast<uint4*>(first + at) = vector;
    for (unsigned i = 0; at + i < bytes; ++i) first[at + i] = mine[i];
  }
}

const listed_kernel_t narrow_fill(fill_kernel<pattern_t<vector_bytes>>);
const listed_kernel_t wide_fill(fill_kernel<pattern_t<max_item_bytes>>);

template <class Pattern>
void fill_on_device(void* first, std::size_t bytes, const unsigned char* item, unsigned item_bytes,
                    context_t& context) {
  Pattern pattern{};
  for (unsigned i = 0; i < item_bytes + vector_bytes; ++i) pattern.bytes[i] = item[i % item_bytes];
  auto head = static_cast<unsigned>(std::min(bytes, -reinterpret_cast<std::uintptr_t>(first) % vector_bytes));

  const kernel_t kernel(fill_kernel<Pattern>, context);
  const int threads = std::min(256, kernel.max_threads());
  const std::size_t period = std::lcm<std::size_t>(item_bytes, 32);  // In vectors: whole items, whole warps.
  const std::size_t wanted = std::min<std::size_t>(
      bytes / vector_bytes + 1, std::size_t{8} * kernel.resident_blocks(threads, 0) * threads);
  std::size_t stride = (wanted + period - 1) / period * period;
  const auto blocks = std::min<std::size_t>((stride + threads - 1) / threads, kernel.max_blocks(threads, 0));
  std::array<void*, 6> arguments{static_cast<void*>(&first), &bytes, &item_bytes, &head, &stride, &pattern};
  kernel.launch({.grid = dim3(blocks), .block = dim3(threads)}, context.stream(), arguments.data(), false);
}

void fill_on_host(unsigned char* block, std::size_t bytes, const unsigned char* item,
                  std::size_t item_bytes) {
  std::memmove(block, item, item_bytes);
  const std::size_t most = item_bytes * 4096;  // Copying from the start keeps the source in cache.
  for (std::size_t done = item_bytes; done < bytes;) {
    const std::size_t step = std::min({done, most, bytes - done});
    std::memcpy(block + done, block, step);
    done += step;
  }
}

}  // namespace

void fill_items(void* first, std::size_t count, const void* item, std::size_t item_bytes,
                context_t& context) {
  const std::size_t bytes = count * item_bytes;
  const call_t call{.name = "fill", .count = static_cast<std::int64_t>(count), .bytes = bytes};
  const call_scope_t scope(call, context);
  if (bytes == 0) return;
  const auto* const source = static_cast<const unsigned char*>(item);
  if (context.is_host()) {
    fill_on_host(static_cast<unsigned char*>(first), bytes, source, item_bytes);
  } else if (item_bytes <= vector_bytes) {  // A launch costs more with 1 KiB of arguments.
    fill_on_device<pattern_t<vector_bytes>>(first, bytes, source, item_bytes, context);
  } else {
    fill_on_device<pattern_t<max_item_bytes>>(first, bytes, source, item_bytes, context);
  }
}

}  // namespace gantry::detail
