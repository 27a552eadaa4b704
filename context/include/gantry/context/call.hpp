#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace gantry {

/// A call of a primitive, as `context_t::on_begin` and `on_end` see it. Both get the same object.
struct call_t {
  std::string_view name;      ///< The public function's, or a scoped timer's. A null follows it.
  std::int64_t count = 0;     ///< Of items; the bound, for a count on the device.
  std::size_t bytes = 0;      ///< The least that it reads and writes. What a lambda touches is not known.
  std::string_view kernel{};  ///< For `launch`, the kernel's name. NOLINT(readability-redundant-member-init)
};

}  // namespace gantry
