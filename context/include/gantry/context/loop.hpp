#pragma once

#include <concepts>
#include <cstddef>
#include <functional>

#include <gantry/context/abstract_context.hpp>

namespace gantry {
namespace detail {

void loop_while(const void* flag, std::size_t flag_bytes, context_t& context,
                const std::function<void()>& body);

}  // namespace detail

/// `while (*flag != 0) body();`, where `body` queues work on the context and `flag` is in memory that the
/// context's work reaches.
///
/// In a graph capture it calls `body` once, and the loop runs on the device as a conditional WHILE node. That
/// needs a driver for CUDA 12.4, the context that began the capture, and no open fork. Otherwise the host
/// loops, and waits for the flag before each turn.
template <std::integral Flag>
void loop_while(const Flag* flag, context_t& context, const std::function<void()>& body) {
  detail::loop_while(flag, sizeof(Flag), context, body);
}

}  // namespace gantry
