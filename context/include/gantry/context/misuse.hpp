#pragma once

#include <functional>
#include <string_view>

namespace gantry {

/// Hears of misuse that cannot throw, such as a double free. It may be called from any thread.
using misuse_handler_t = std::function<void(std::string_view message)>;

/// Replaces the process's handler and returns the last one. An empty handler stands for the default,
/// which writes one line to stderr.
misuse_handler_t set_misuse_handler(misuse_handler_t handler);

/// Passes `message` to the handler. The caller leaves the faulty operation undone, and holds no lock.
void report_misuse(std::string_view message) noexcept;

}  // namespace gantry
