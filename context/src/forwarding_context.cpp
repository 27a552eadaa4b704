#include <gantry/context/forwarding_context.hpp>

#include <algorithm>

namespace gantry {

limits_t forwarding_context_t::limits() const {
  const limits_t inner = inner_.limits();
  if (&props() == &inner_.props()) return inner;
  // A derived class reports properties of its own, and those count as on any context.
  limits_t own = limits_of(props());
  own.max_blocks = std::min(own.max_blocks, inner.max_blocks);
  own.partition_sms = inner.partition_sms;
  return own;
}

}  // namespace gantry
