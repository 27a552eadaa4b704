#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/context/detail/refuse.hpp>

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

/// A buffer, and what an error calls it.
struct named_buffer_t {
  template <buffer R>
  named_buffer_t(const char* called, const R& range)
      : name(called), data(range.data()), size(static_cast<std::int64_t>(range.size())) {
    if constexpr (requires { owner = &range.context(), space = range.space(); }) {
      if (size == 0) return;
      owner = &range.context();
      space = range.space();
    }
  }

  const char* name;
  const void* data;
  std::int64_t size;
  const context_t* owner = nullptr;
  memory_space_t space = memory_space_host;
};

/// Throws unless the context's work can read `data`. `owner` is the context that it came from, if known.
void check_reachable(const void* data, const context_t* owner, memory_space_t space, context_t& context);

/// Throws if `place` is on this thread's stack, where the context's work cannot write. It costs a comparison.
void check_result_place(const char* name, const void* place, context_t& context);

/// The size of a buffer that the context must be able to reach.
inline std::int64_t reachable_size(const named_buffer_t& range, context_t& context) {
  if (range.size != 0 && range.owner != &context)
    check_reachable(range.data, range.owner, range.space, context);
  return range.size;
}
template <buffer R>
std::int64_t reachable_size(const R& range, context_t& context) {
  return reachable_size({"", range}, context);
}

/// Throws unless the context can reach the buffer, and it has `needed` items. The error gives `reason` before
/// that number, as in "k is".
void check_size(const named_buffer_t& range, const char* reason, std::int64_t needed, context_t& context);

/// Throws unless `range` is as large as `first`.
void check_same_size(const named_buffer_t& first, const named_buffer_t& range);

/// The size that all the buffers share. The context must be able to reach them.
std::int64_t common_size(context_t& context, std::initializer_list<named_buffer_t> buffers);

}  // namespace detail

/// Copies a buffer to another of its size, on the context's stream. On a GPU either may be a `std::vector`.
template <buffer To, buffer From>
void copy(To&& destination, const From& source, context_t& context) {
  const detail::call_name_t named("copy");
  const detail::named_buffer_t from("source", source);
  const detail::named_buffer_t to("destination", destination);
  if (context.is_host()) {
    detail::common_size(context, {from, to});
  } else {
    detail::check_same_size(from, to);
  }
  gantry::copy(destination.data(), source.data(), from.size, context);
}

}  // namespace gantry
