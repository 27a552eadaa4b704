#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <source_location>
#include <stdexcept>
#include <string>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/call_scope.hpp>
#include <gantry/context/detail/stream_kind.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>
#include <gantry/context/mem.hpp>

namespace gantry {
namespace detail {

/// Whether the context reports less than its stream reaches, in a way that binds a launch.
inline bool is_capped(context_t& context) {
  const limits_t told = context.limits();
  limits_t card = limits_of(device_props(context.device()));
  if (told.sms < card.sms) {
    const device_guard_t guard(context.device());
    if (const int sms = stream_kind_t::of(context.stream()).partition_sms(); sms > 0) card.sms = sms;
  }
  return told.sms < card.sms || told.max_threads_per_block < card.max_threads_per_block ||
         told.max_blocks < card.max_blocks || told.shared_per_block < card.shared_per_block;
}

}  // namespace detail

/// Runs a two-phase algorithm, such as any of CUB's, on the context's device and stream with scratch from its
/// `alloc`. `call(scratch, bytes, stream)` is made twice: with null scratch to set `bytes`, and then to run.
///
/// Such an algorithm sizes its own launches, so a host context and a capped one are refused. It would also
/// take an error that the caller left for `cudaGetLastError` as its own, so that is cleared.
template <class Call>
  requires std::is_invocable_r_v<cudaError_t, Call&, void*, std::size_t&, cudaStream_t>
void with_scratch(Call call, context_t& context,
                  std::source_location where = std::source_location::current()) {
  if (context.is_host()) throw std::invalid_argument("gantry: with_scratch cannot run on a host context");
  if (detail::is_capped(context)) {
    throw std::invalid_argument(
        "gantry: this call runs on CUB, which sizes its launches for the whole card, "
        "so it cannot keep to this context's caps");
  }
  const call_t announced{.name = "with_scratch"};
  const detail::call_scope_t scope(announced, context);
  const device_guard_t guard(context.device());
  cudaStream_t const stream = context.stream();
  cudaGetLastError();

  std::size_t bytes = 0;
  check(call(nullptr, bytes, stream), "the scratch query of a two-phase algorithm", where);
  // Null scratch would make the second call another query.
  const mem_t<std::byte> scratch(std::max<std::size_t>(bytes, 1), context);
  check(call(scratch.data(), bytes, stream), "a two-phase algorithm", where);
}

}  // namespace gantry
