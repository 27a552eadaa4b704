#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <gantry/context/detail/kernel.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/arch.cuh>
#include <gantry/kernels/detail/tuning.hpp>

/// Launch bounds that may leave a thread fewer than all its registers. A user's function in another file
/// cannot be made to fit and would fail to link, so under separate compilation they are relaxed. 0 `blocks`
/// leaves that to the compiler.
#ifdef __CUDACC_RDC__
#define GANTRY_BOUNDS(threads, blocks) __launch_bounds__((threads) < 256 ? (threads) : 256)
#else
#define GANTRY_BOUNDS(threads, blocks) __launch_bounds__(threads, blocks)
#endif

namespace gantry::detail {

/// Reads a count, for a kernel that leaves `await_predecessor` until it reads its first item. It waits at
/// once if the count is on the device or no item will be read.
GANTRY_DEVICE std::int64_t await_count(const count_t& count) {
  if (count.place() != nullptr || count.bound() == 0) await_predecessor();
  return count.read();
}

/// Launches a kernel that calls `await_predecessor`. The arguments have its parameters' exact types.
template <class... Arguments>
void launch_primitive(const kernel_t& kernel, const tuning::shape_t& shape, cudaStream_t stream,
                      const Arguments&... arguments) {
  std::array<void*, sizeof...(Arguments)> pointers{
      const_cast<void*>(static_cast<const void*>(std::addressof(arguments)))...};
  kernel.launch(shape.plan(), stream, pointers.data(), true);
}

}  // namespace gantry::detail
