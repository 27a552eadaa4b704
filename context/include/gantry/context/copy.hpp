#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>

struct __half2;
struct __nv_bfloat162;

namespace gantry {

/// A type that a copy of its bytes copies. CUDA's paired halves are, though they spell out their copies.
template <class T>
concept plain_item = (std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>) ||
                     std::is_same_v<T, __half2> || std::is_same_v<T, __nv_bfloat162>;

namespace detail {

/// `count * item_bytes`. Throws `std::invalid_argument` for a negative count, and `out_of_memory_t` where
/// the product overflows.
std::size_t byte_count(std::int64_t count, std::size_t item_bytes,
                       memory_space_t space = memory_space_device);

inline bool overlap(const void* a, std::size_t a_bytes, const void* b, std::size_t b_bytes) noexcept {
  const auto a_begin = reinterpret_cast<std::uintptr_t>(a);
  const auto b_begin = reinterpret_cast<std::uintptr_t>(b);
  return a_begin <= b_begin ? b_begin - a_begin < a_bytes && b_bytes > 0
                            : a_begin - b_begin < b_bytes && a_bytes > 0;
}

void copy_bytes(void* destination, const void* source, std::size_t bytes, context_t& context);
void copy_bytes(void* destination, context_t& to, const void* source, context_t& from, std::size_t bytes);
/// Returns once the source has been read.
void upload_bytes(void* destination, const void* source, std::size_t bytes, context_t& context);
/// Returns once the destination has been written. `call` names the caller in the error that a capture gets.
void download_bytes(void* destination, const void* source, std::size_t bytes, context_t& context,
                    const char* call = "from_mem");

inline constexpr std::size_t max_item_bytes = 1024;
/// Writes `count` copies of an item of up to `max_item_bytes`.
void fill_items(void* first, std::size_t count, const void* item, std::size_t item_bytes, context_t& context);

}  // namespace detail

/// Copies `count` items on the context's stream, from any memory space to any other. The ranges may be the
/// same, but may not otherwise overlap.
template <plain_item T>
void copy(T* destination, const std::type_identity_t<T>* source, std::int64_t count, context_t& context) {
  detail::copy_bytes(destination, source, detail::byte_count(count, sizeof(T)), context);
}

/// Copies `count` items from one context's memory to another's, on any two devices: peer to peer where they
/// allow it, and otherwise staged. It comes after the earlier work of both and before their later work, so
/// the source may be freed at once. The caller waits only if one is a host context.
template <plain_item T>
void copy(T* destination, context_t& to, const std::type_identity_t<T>* source, context_t& from,
          std::int64_t count) {
  detail::copy_bytes(destination, to, source, from, detail::byte_count(count, sizeof(T)));
}

/// memset on the context's stream, in any memory space.
void set_bytes(void* destination, unsigned char value, std::size_t bytes, context_t& context);

}  // namespace gantry
