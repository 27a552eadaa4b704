// `fill` is compiled into the library, so that a plain C++ file can call it.

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include <gantry/context/copy.hpp>
#include <gantry/context/detail/kernel.hpp>

namespace gantry::detail {
namespace {

constexpr unsigned vector_bytes = sizeof(uint4);

/// An item, repeated so that 16 bytes can be read from any offset within its first copy.
template <std::size_t most_item_bytes>
struct pattern_t {
  unsigned char bytes[most_item_bytes + vector_bytes];
};

/// The grid's stride is a whole number of items, so each thread writes the same 16 bytes throughout.
template <class Pattern>
__global__ void fill_kernel(unsigned char* block, std::size_t bytes, unsigned item_bytes, std::size_t stride,
                            const __grid_constant__ Pattern pattern) {
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t slot = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; slot < stride;
       slot += threads) {
    std::size_t at = slot * vector_bytes;
    const unsigned char* const mine = pattern.bytes + at % item_bytes;
    uint4 vector;
    memcpy(&vector, mine, vector_bytes);
    for (; at + vector_bytes <= bytes; at += stride * vector_bytes)
      *reinterpret_cast<uint4*>(block + at) = vector;
    for (unsigned i = 0; at + i < bytes; ++i) block[at + i] = mine[i];
  }
}

template <class Pattern>
void fill_on_device(void* block, std::size_t bytes, const unsigned char* item, unsigned item_bytes,
                    context_t& context) {
  Pattern pattern{};
  for (unsigned i = 0; i < item_bytes + vector_bytes; ++i) pattern.bytes[i] = item[i % item_bytes];

  const kernel_t kernel(fill_kernel<Pattern>, context);
  const int threads = std::min(256, kernel.max_threads());
  const std::size_t period = std::lcm<std::size_t>(item_bytes, 32);  // In vectors: whole items, whole warps.
  const std::size_t wanted = std::min<std::size_t>(
      bytes / vector_bytes + 1, std::size_t{8} * kernel.resident_blocks(threads, 0) * threads);
  std::size_t stride = (wanted + period - 1) / period * period;
  const auto blocks = std::min<std::size_t>((stride + threads - 1) / threads, kernel.max_blocks());
  std::array<void*, 5> arguments{static_cast<void*>(&block), &bytes, &item_bytes, &stride, &pattern};
  kernel.launch({.grid = dim3(blocks), .block = dim3(threads)}, context.stream(), arguments.data(), false);
}

void fill_on_host(unsigned char* block, std::size_t bytes, const unsigned char* item,
                  std::size_t item_bytes) {
  std::memcpy(block, item, item_bytes);
  const std::size_t most = item_bytes * 4096;  // Copying from the start keeps the source in cache.
  for (std::size_t done = item_bytes; done < bytes;) {
    const std::size_t step = std::min({done, most, bytes - done});
    std::memcpy(block + done, block, step);
    done += step;
  }
}

}  // namespace

void fill_bytes(void* block, std::size_t bytes, const void* item, std::size_t item_bytes,
                context_t& context) {
  if (bytes == 0) return;
  const auto* const source = static_cast<const unsigned char*>(item);
  if (context.is_host()) {
    fill_on_host(static_cast<unsigned char*>(block), bytes, source, item_bytes);
  } else if (item_bytes <= vector_bytes) {  // A launch costs more with 1 KiB of arguments.
    fill_on_device<pattern_t<vector_bytes>>(block, bytes, source, item_bytes, context);
  } else {
    fill_on_device<pattern_t<max_item_bytes>>(block, bytes, source, item_bytes, context);
  }
}

}  // namespace gantry::detail
