#pragma once

#include <boost/test/unit_test.hpp>

#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include <gantry/context/misuse.hpp>

namespace gantry::test {

/// Whether this run's target is the GPU.
bool on_gpu();

/// Decorators for a case that only one of the two runs takes: `BOOST_AUTO_TEST_CASE(name, *gpu_only())`.
inline auto gpu_only() { return boost::unit_test::label("gpu"); }
inline auto host_only() { return boost::unit_test::label("host"); }

/// The predicate of a `BOOST_CHECK_EXCEPTION` whose message must hold `text`.
inline auto says(std::string text) {
  return [text = std::move(text)](const std::exception& error) {
    BOOST_TEST_INFO(error.what());
    return std::string_view(error.what()).find(text) != std::string_view::npos;
  };
}

/// Collects the misuse reports of a scope.
class misuse_log_t {
 public:
  misuse_log_t()
      : previous_(set_misuse_handler([this](std::string_view text) { messages.emplace_back(text); })) {}
  misuse_log_t(const misuse_log_t&) = delete;
  misuse_log_t& operator=(const misuse_log_t&) = delete;
  ~misuse_log_t() { set_misuse_handler(std::move(previous_)); }

  std::vector<std::string> messages;

 private:
  misuse_handler_t previous_;
};

}  // namespace gantry::test
