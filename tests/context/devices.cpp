#include <numeric>

#include <gantry/context.hpp>

#include "cards.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;

BOOST_AUTO_TEST_SUITE(device_reports)

BOOST_AUTO_TEST_CASE(cores_follow_the_architecture, *host_only()) {
  BOOST_TEST((detail::describe_device(t4).cores == 2560));
  BOOST_TEST((detail::describe_device(a100).cores == 6912));
  BOOST_TEST((detail::describe_device(rtx4090).cores == 16'384));
  BOOST_TEST((detail::describe_device(h100).cores == 16'896));
  BOOST_TEST((detail::describe_device(h100).max_concurrent_kernels == 128));
}

BOOST_AUTO_TEST_CASE(an_unlisted_architecture_is_unknown, *host_only()) {
  const device_t device = detail::describe_device(card(95, 10, 2048, 32, 228));
  BOOST_TEST((!device.cores && !device.cores_per_sm && !device.max_concurrent_kernels));
  BOOST_TEST(device_prop_string(device).find("sm_95, 10 SMs, unknown cores") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(identifiers_take_their_usual_form, *host_only()) {
  cudaDeviceProp props = h100;
  std::iota(std::begin(props.uuid.bytes), std::end(props.uuid.bytes), 0xf8);
  props.pciBusID = 0x3b;
  props.pciDeviceID = 2;
  BOOST_TEST(detail::describe_device(props).uuid == "GPU-f8f9fafb-fcfd-feff-0001-020304050607");
  BOOST_TEST(detail::describe_device(props).pci_address == "0000:3b:02.0");
  BOOST_TEST(device_prop_string(host_context_t{}).starts_with("host: "));
}

BOOST_AUTO_TEST_CASE(figures_match_the_drivers_attributes, *gpu_only()) {
  BOOST_TEST_REQUIRE(std::ssize(devices()) == device_count());
  for (const device_t& device : devices()) {
    BOOST_TEST(device.sms == device.attribute(cudaDevAttrMultiProcessorCount));
    BOOST_TEST(device.max_grid[1] == device.attribute(cudaDevAttrMaxGridDimY));
    BOOST_TEST(device.copy_engines == device.attribute(cudaDevAttrAsyncEngineCount));
    BOOST_TEST((device.free_memory() > 0 && device.free_memory() < device.total_memory));
    BOOST_TEST(!device.can_access_peer(device.ordinal));
    BOOST_TEST(device.peak_bandwidth <= best_device().peak_bandwidth);
    int ordinal = -1;
    check(cudaDeviceGetByPCIBusId(&ordinal, device.pci_address.c_str()), "cudaDeviceGetByPCIBusId");
    BOOST_TEST(ordinal == device.ordinal);
  }
  BOOST_TEST(&device_info() == &device_info(resolve_device(current_device)));
  BOOST_CHECK_EXCEPTION(device_info(99), cuda_error_t, says("no device 99"));
  BOOST_TEST(driver_version() / 1000 >= runtime_version() / 1000);
}

BOOST_AUTO_TEST_CASE(each_device_gets_one_call, *gpu_only()) {
  int calls = 0;
  for_each_device([&](context_t& context) {
    BOOST_TEST(context.device() == calls);
    BOOST_TEST(resolve_device(current_device) == calls++);
    BOOST_TEST(primitives_work(context));
  });
  BOOST_TEST(calls == device_count());
}

BOOST_AUTO_TEST_CASE(caps_lower_the_report_and_primitives_obey, *gpu_only()) {
  standard_context_t capped({.max_threads_per_block = 96, .max_blocks = 5, .max_sms = 2});
  BOOST_TEST(capped.props().maxThreadsPerBlock == 96);
  BOOST_TEST(capped.props().maxGridSize[0] == 5);
  BOOST_TEST(device_prop_string(capped).find(" 2 SMs") != std::string::npos);
  BOOST_TEST(primitives_work(capped));
  standard_context_t one_block({.max_blocks = 1});
  BOOST_TEST(primitives_work(one_block));
  standard_context_t part_of_a_warp({.max_threads_per_block = 16});
  BOOST_CHECK_EXCEPTION(primitives_work(part_of_a_warp), std::exception, says("32"));

  BOOST_TEST(standard_context_t({.max_sms = 1 << 20}).props().multiProcessorCount == device_info().sms);
  BOOST_CHECK_EXCEPTION(standard_context_t({.max_sms = -1}), std::invalid_argument, says("max_sms"));
}

BOOST_AUTO_TEST_SUITE_END()
