#pragma once

#include <cstdint>

#include <gantry/kernels/detail/core/order.cuh>

namespace gantry::detail::host {

/// Calls `visit(first, last)` for each run of equal keys, in order. It may overwrite the keys before `last`.
template <class Keys, class Visit>
void for_each_run(Keys& keys, std::int64_t count, Visit visit) {
  const equal_keys_t<typename Keys::item_t> equal;
  for (std::int64_t first = 0, last = 1; first < count; first = last++) {
    while (last < count && equal(keys(last - 1), keys(last))) ++last;
    visit(first, last);
  }
}

}  // namespace gantry::detail::host
