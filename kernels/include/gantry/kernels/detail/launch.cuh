#pragma once

#include <array>
#include <memory>

#include <gantry/context/kernel.hpp>
#include <gantry/kernels/detail/tuning.hpp>

namespace gantry::detail {

/// Launches a kernel that begins with `await_predecessor`. The arguments have its parameters' exact types.
template <class... Arguments>
void launch_primitive(const kernel_t& kernel, const tuning::shape_t& shape, cudaStream_t stream,
                      const Arguments&... arguments) {
  std::array<void*, sizeof...(Arguments)> pointers{
      const_cast<void*>(static_cast<const void*>(std::addressof(arguments)))...};
  kernel.launch(shape.plan(), stream, pointers.data(), true);
}

}  // namespace gantry::detail
