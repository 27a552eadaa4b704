#pragma once

// An item's bytes as a type that can always be constructed, copied and assigned.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <gantry/kernels/detail/core/values.cuh>

namespace gantry::detail {

template <std::size_t bytes>
using word_of_t =
    std::conditional_t<bytes == 1, std::uint8_t,
                       std::conditional_t<bytes == 2, std::uint16_t,
                                          std::conditional_t<bytes == 4, std::uint32_t, std::uint64_t>>>;

template <std::size_t size, std::size_t alignment>
struct alignas(alignment) bytes_t {
  word_of_t<alignment> words[size / sizeof(word_of_t<alignment>)];
};
template <class T>
using bytes_for_t = bytes_t<sizeof(T), alignof(T)>;

/// `std::bit_cast`, on the device too and for any `plain_item`.
template <class To, class From>
GANTRY_HOST_DEVICE To recast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  raw_t<To> to;
  // Not told the alignment, nvcc reads from memory by bytes.
  memcpy(static_cast<void*>(&to), __builtin_assume_aligned(&from, alignof(From)), sizeof(To));
  return to.value;
}

}  // namespace gantry::detail
