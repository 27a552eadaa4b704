#pragma once

#include <cstddef>
#include <cstdint>

namespace gantry::detail {

/// 0 stands for no address.
using address_t = std::uintptr_t;

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// Slabs and the heaps' pieces are whole multiples of this. So where all blocks are too, as PyTorch's and
/// CuPy's are, they are aligned to it.
inline constexpr std::size_t piece_unit = 512;

/// No machine has this much, so sums and roundings of smaller sizes cannot wrap.
inline constexpr std::size_t max_block_bytes = std::size_t{1} << 46;

struct range_t {
  address_t begin = 0;
  std::size_t size = 0;

  address_t end() const noexcept { return begin + size; }
  bool overlaps(const range_t& other) const noexcept { return begin < other.end() && other.begin < end(); }
  friend bool operator==(const range_t&, const range_t&) = default;
};

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) noexcept {
  return (bytes + unit - 1) / unit * unit;
}

/// Fibonacci hashing, to `64 - shift` bits.
constexpr std::size_t hash(address_t address, int shift) noexcept {
  return (address * 0x9e3779b97f4a7c15) >> shift;
}

inline address_t address_of(const void* pointer) noexcept { return reinterpret_cast<address_t>(pointer); }
inline void* pointer_to(address_t address) noexcept { return reinterpret_cast<void*>(address); }

}  // namespace gantry::detail
