#pragma once

// Neighbouring items held as 32-bit words, so that they move in the widest accesses that an address allows.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include <gantry/kernels/detail/core/values.cuh>

namespace gantry::detail {

inline constexpr int vector_bytes = 16;
/// Asynchronous copies lose up to a quarter of their rate unless both sides lie alike in a sector.
inline constexpr int sector_bytes = 32;
inline constexpr int line_bytes = 128;

/// The widest access that divides `bytes`.
GANTRY_HOST_DEVICE constexpr int access_width(int bytes) {
  return (bytes & -bytes) < vector_bytes ? bytes & -bytes : vector_bytes;
}

template <int width>
using access_t = std::conditional_t<
    width == 16, uint4,
    std::conditional_t<width == 8, uint2,
                       std::conditional_t<width == 4, std::uint32_t,
                                          std::conditional_t<width == 2, std::uint16_t, std::uint8_t>>>>;

GANTRY_HOST_DEVICE int misalignment(const void* address, int width) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) & (width - 1));
}

/// `shared` goes to an aligned tile. `streaming` tells the caches that it will not be read again soon.
enum class store_t { shared, global, streaming };

template <class T, int N = 1>
struct pack_t {
  static constexpr int bytes = sizeof(T) * N;
  static constexpr int size = (bytes + 3) / 4;
  static constexpr int width = access_width(bytes);
  static constexpr int item_width = access_width(alignof(T));

  std::uint32_t words[size] = {};

  GANTRY_DEVICE T get(int index = 0) const {
    raw_t<T> item;
    if constexpr (sizeof(T) <= 2) {
      const std::uint32_t bits = words[index * sizeof(T) / 4] >> (index * sizeof(T) % 4 * 8);
      memcpy(static_cast<void*>(&item), &bits, sizeof(T));
    } else {
      memcpy(static_cast<void*>(&item), byte_at(index * sizeof(T)), sizeof(T));
    }
    return item.value;
  }

  GANTRY_DEVICE void set(int index, const T& item) {
    if constexpr (sizeof(T) <= 2) {
      access_t<sizeof(T)> bits;
      memcpy(&bits, __builtin_addressof(item), sizeof(T));
      const int shift = index * sizeof(T) % 4 * 4;
      constexpr unsigned mask = sizeof(T) == 1 ? 0xf : 0xff;
      std::uint32_t& word = words[index * sizeof(T) / 4];
      word = __byte_perm(word, bits, (0x3210 & ~(mask << shift)) | (0x54 & mask) << shift);
    } else {
      memcpy(byte_at(index * sizeof(T)), __builtin_addressof(item), sizeof(T));
    }
  }

  /// `address` is aligned to `step`.
  template <int step = width>
  GANTRY_DEVICE void load(const void* address) {
    GANTRY_UNROLL_FOR(T)
    for (int i = 0; i < bytes / step; ++i) {
      const access_t<step> part = static_cast<const access_t<step>*>(address)[i];
      memcpy(byte_at(i * step), &part, step);
    }
  }

  /// `address` is aligned only as a `T` is.
  GANTRY_DEVICE void load_unaligned(const void* address) {
    if constexpr (item_width >= 4 || bytes % 4 != 0) {
      load<item_width>(address);
    } else {
      // Aligned words, shifted into place. Nothing past the last item is read.
      const int skew = misalignment(address, 4);
      const auto* const first = static_cast<const std::uint8_t*>(address) - skew;
      load<4>(first);
      std::uint32_t last = 0;
      if ((skew & 2) != 0) last = *reinterpret_cast<const std::uint16_t*>(first + bytes);
      if ((skew & 1) != 0) last |= first[bytes + skew - 1] << (skew - 1) * 8;
      GANTRY_UNROLL_FOR(T)
      for (int i = 0; i < size; ++i) {
        words[i] = __funnelshift_r(words[i], i + 1 < size ? words[i + 1] : last, skew * 8);
      }
    }
  }

  template <store_t kind = store_t::shared, int step = width>
  GANTRY_DEVICE void store(void* address) const {
    GANTRY_UNROLL_FOR(T)
    for (int i = 0; i < bytes / step; ++i) {
      access_t<step> part;
      memcpy(&part, byte_at(i * step), step);
      if constexpr (kind == store_t::streaming) {
        __stcs(static_cast<access_t<step>*>(address) + i, part);
      } else if constexpr (kind == store_t::global) {
        __stwb(static_cast<access_t<step>*>(address) + i, part);  // The compiler may split a plain store.
      } else {
        static_cast<access_t<step>*>(address)[i] = part;
      }
    }
  }

 private:
  GANTRY_DEVICE char* byte_at(int offset) { return reinterpret_cast<char*>(words) + offset; }
  GANTRY_DEVICE const char* byte_at(int offset) const {
    return reinterpret_cast<const char*>(words) + offset;
  }
};

template <class T>
GANTRY_DEVICE pack_t<T> to_words(const T& item) {
  pack_t<T> pack;
  pack.set(0, item);
  return pack;
}

}  // namespace gantry::detail
