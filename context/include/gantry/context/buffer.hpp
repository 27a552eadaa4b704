#pragma once

#include <cstdint>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/copy.hpp>

namespace gantry {

/// What stands for a pointer and a count: a `mem_t`, a view, a span, or anything else like them.
template <class R>
concept buffer = requires(R& range) {
  requires std::is_pointer_v<decltype(range.data())>;
  static_cast<std::int64_t>(range.size());
};

namespace detail {

template <class R>
using buffer_item_t = std::remove_cvref_t<decltype(*std::declval<R&>().data())>;

[[noreturn]] void refuse_sizes(std::int64_t size, std::int64_t other);

/// Throws unless the context's work can read `data`. `owner` is the context that it came from, if known.
void check_reachable(const void* data, const context_t* owner, memory_space_t space, context_t& context);

/// The size of a buffer that the context must be able to reach.
template <class R>
std::int64_t reachable_size(const R& range, context_t& context) {
  if (range.size() == 0) return 0;
  if constexpr (requires { check_reachable(range.data(), &range.context(), range.space(), context); }) {
    if (&range.context() != &context) check_reachable(range.data(), &range.context(), range.space(), context);
  } else {
    check_reachable(range.data(), nullptr, memory_space_host, context);
  }
  return static_cast<std::int64_t>(range.size());
}

inline std::int64_t same_size(std::int64_t size, std::int64_t other) {
  if (other != size) refuse_sizes(size, other);
  return size;
}

/// The size that all the buffers share. The context must be able to reach them.
template <class First, class... Others>
std::int64_t common_size(context_t& context, const First& first, const Others&... others) {
  const std::int64_t size = reachable_size(first, context);
  (same_size(size, reachable_size(others, context)), ...);
  return size;
}

}  // namespace detail

/// Copies a buffer to another of its size, on the context's stream. On a GPU either may be a `std::vector`.
template <buffer To, buffer From>
void copy(To&& destination, const From& source, context_t& context) {
  const std::int64_t count = context.is_host() ? detail::common_size(context, destination, source)
                                               : detail::same_size(destination.size(), source.size());
  gantry::copy(destination.data(), source.data(), count, context);
}

}  // namespace gantry
