#pragma once

// The error for a bad argument, which names the call that got it.

#include <stdexcept>
#include <string>
#include <string_view>

namespace gantry::detail {

/// For a scope, gives this thread's refusals the name of a call. The outermost is the one that the user made,
/// so that name stays.
class call_name_t {
 public:
  /// `name` is a string literal.
  explicit call_name_t(std::string_view name) noexcept {
    if (outer_ == nullptr) named = name.data();
  }
  call_name_t(const call_name_t&) = delete;
  call_name_t& operator=(const call_name_t&) = delete;
  ~call_name_t() { named = outer_; }

  /// Null outside any call.
  static const char* current() noexcept { return named; }

 private:
  static inline thread_local const char* named = nullptr;
  const char* outer_ = named;
};

/// The message is put together here, so that a check costs its caller only a comparison.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(std::string_view problem, const char* more = "",
                                                          const char* rest = "") {
  std::string message = "gantry: ";
  if (const char* const call = call_name_t::current()) message.append(call).append(": ");
  throw std::invalid_argument(message.append(problem).append(more).append(rest));
}

}  // namespace gantry::detail
