#include <gantry/context/abstract_context.hpp>

#include <gantry/context/device.hpp>

namespace gantry {

context_t::~context_t() = default;

int context_t::device() const { return resolve_device(current_device); }

}  // namespace gantry
