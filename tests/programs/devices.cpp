#include <nlohmann/json.hpp>

#include <gantry/context.hpp>

#include "support/command.hpp"
#include "support/test.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

std::string devices_report(const std::string& options) {
  const outcome_t outcome = run_command("'" GANTRY "' devices " + options);
  BOOST_TEST_REQUIRE(outcome.status == 0, outcome.output);
  return outcome.output;
}

}  // namespace

BOOST_AUTO_TEST_CASE(with_no_gpu_it_says_why_and_lists_nothing, *host_only()) {
  const char* const cause = driver_version() == 0 ? "no NVIDIA driver" : "sees no GPU";
  BOOST_TEST(devices_report("").find(cause) != std::string::npos);
  const auto report = nlohmann::json::parse(devices_report("--json --measure"));
  BOOST_TEST((report.at("devices") == nlohmann::json::array()));
  BOOST_TEST(report.at("message").get<std::string>().find(cause) != std::string::npos);
  BOOST_TEST(run_command("'" GANTRY "' devices --jsno").status != 0);
}

BOOST_AUTO_TEST_CASE(the_report_agrees_with_nvidia_smi, *gpu_only()) {
  const auto report = nlohmann::json::parse(devices_report("--json --measure"));
  BOOST_TEST_REQUIRE(std::ssize(report.at("devices")) == device_count());
  for (const auto& device : report.at("devices")) {
    const auto uuid = device.at("uuid").get<std::string>();
    BOOST_TEST(devices_report("").find(uuid) != std::string::npos);
    const std::string query = "nvidia-smi --format=csv,noheader,nounits --id=" + uuid + " --query-gpu=";
    const auto smi = [&](const char* field) {
      const std::string line = run_command(query + field).output;
      return line.substr(0, line.find('\n'));
    };
    BOOST_TEST(device.at("name").get<std::string>() == smi("name"));
    BOOST_TEST(device.at("compute_capability").get<std::string>() == smi("compute_cap"));
    BOOST_TEST(device.at("memory_clock_mhz").get<int>() == std::stoi(smi("clocks.max.memory")));
    BOOST_TEST(device.at("ecc").get<bool>() == (smi("ecc.mode.current") == "Enabled"));
    BOOST_TEST(device.at("measured_copy_gbs").get<double>() > 0);
  }
}
