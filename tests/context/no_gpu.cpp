// Runs with CUDA_VISIBLE_DEVICES empty, so that every machine lacks either a GPU or a driver.

#include <gantry/context.hpp>

#include "support/test.hpp"

using namespace gantry;

BOOST_AUTO_TEST_CASE(there_are_no_devices) { BOOST_TEST(device_count() == 0); }

BOOST_AUTO_TEST_CASE(a_gpu_context_names_the_cause) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  const auto names_cause = test::says(driver == 0 ? "no NVIDIA driver" : "no GPU is visible");
  BOOST_CHECK_EXCEPTION(standard_context_t{}, cuda_error_t, names_cause);
  BOOST_CHECK_EXCEPTION(standard_context_t({.device = 0}), cuda_error_t, names_cause);
}

BOOST_AUTO_TEST_CASE(enumeration_is_empty_and_a_choice_throws) {
  BOOST_TEST(devices().empty());
  int calls = 0;
  for_each_device([&](context_t& /*context*/) { ++calls; });
  BOOST_TEST(calls == 0);
  BOOST_CHECK_THROW(best_device(), cuda_error_t);
  BOOST_TEST(runtime_version() == CUDART_VERSION);
}
