#pragma once

// What the two kernels of a reduce share: the arguments, the last step, and the path on the host.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/host/folds.cuh>

namespace gantry::detail {

/// `Grid` is a `grid_fold_t`.
template <class Grid, class T, class Input, class Out, class Op>
struct reduce_arguments_t : Grid {
  static constexpr bool runs_on_host = host_can_fold<Input, T, Op>() && host_can_write<Out, T>;

  Input input;
  count_t count;
  Out out;
  partial_t<T> init;
  Op op;
  void* returned;  // `out`, if that is on the host.

  /// With neither an init nor items `*out` stays as it was, but a host that waits must still hear something.
  GANTRY_DEVICE void finish(const partial_t<T>& total) {
    partial_t<T> result = init;
    if (total.present) result.append(op, *total);
    if (result.present || returned != nullptr) this->slots.deliver(out, *result);
  }

  void on_host() {
    const std::int64_t end = count.read();
    if (!init.present && end == 0) return;
    const T start = init.present ? *init : detail::convert<T>(input(0));
    detail::write(out, 0, host::reduce(input, init.present ? 0 : 1, end, start, op));
  }
};

}  // namespace gantry::detail
