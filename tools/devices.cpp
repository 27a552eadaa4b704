// `gantry devices`. The report is built once, as JSON, and the readable form is printed from that.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include <gantry/context.hpp>

#include "commands.hpp"
#include "device_rates.hpp"

namespace gantry::tools {
namespace {

using json_t = nlohmann::ordered_json;

json_t or_unknown(std::optional<int> figure) { return figure ? json_t(*figure) : json_t("unknown"); }

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

json_t describe(const device_t& device) {
  std::vector<int> peers;
  for (int peer = 0; peer < device_count(); ++peer) {
    if (device.can_access_peer(peer)) peers.push_back(peer);
  }
  json_t free_memory = "unknown";
  try {
    free_memory = device.free_memory();
  } catch (const cuda_error_t& error) {  // A full or exclusive device can be described, but not opened.
    fmt::print(stderr, "{}\n", error.what());
  }
  return {{"ordinal", device.ordinal},
          {"name", device.name},
          {"uuid", device.uuid},
          {"pci_address", device.pci_address},
          {"compute_capability", fmt::format("{}.{}", device.major, device.minor)},
          {"sms", device.sms},
          {"cores_per_sm", or_unknown(device.cores_per_sm)},
          {"cores", or_unknown(device.cores)},
          {"core_clock_mhz", device.core_clock / 1e6},
          {"memory_clock_mhz", device.memory_clock / 1e6},
          {"memory_bus_bits", device.memory_bus_bits},
          {"peak_bandwidth_gbs", device.peak_bandwidth / 1e9},
          {"total_memory_bytes", device.total_memory},
          {"free_memory_bytes", free_memory},
          {"l2_cache_bytes", device.l2_cache},
          {"constant_memory_bytes", device.constant_memory},
          {"shared_per_block_bytes", device.shared_per_block},
          {"shared_per_block_opt_in_bytes", device.shared_per_block_opt_in},
          {"shared_per_sm_bytes", device.shared_per_sm},
          {"registers_per_block", device.registers_per_block},
          {"registers_per_sm", device.registers_per_sm},
          {"warp_size", device.warp_size},
          {"max_threads_per_block", device.max_threads_per_block},
          {"max_threads_per_sm", device.max_threads_per_sm},
          {"max_block", device.max_block},
          {"max_grid", device.max_grid},
          {"max_pitch_bytes", device.max_pitch},
          {"texture_alignment_bytes", device.texture_alignment},
          {"ecc", device.ecc},
          {"copy_engines", device.copy_engines},
          {"copies_overlap_kernels", device.copies_overlap_kernels},
          {"concurrent_kernels", device.concurrent_kernels},
          {"max_concurrent_kernels", or_unknown(device.max_concurrent_kernels)},
          {"peers", peers}};
}

const char* why_no_devices() {
  if (driver_version() == 0) return "there is no NVIDIA driver";
  if (driver_version() / 1000 < runtime_version() / 1000)
    return "the NVIDIA driver is too old for this build";
  return "the driver sees no GPU";
}

json_t make_report(bool measured) {
  const int driver = driver_version();
  json_t report{{"driver_version", driver == 0 ? json_t() : json_t(version_text(driver))},
                {"runtime_version", version_text(runtime_version())},
                {"devices", json_t::array()}};
  for (const device_t& device : devices()) {
    json_t& entry = report["devices"].emplace_back(describe(device));
    if (!measured) continue;
    const device_rates_t rates = measure_rates(device);
    entry["measured_copy_gbs"] = rates.copy / 1e9;
    entry["measured_host_to_device_gbs"] = rates.host_to_device / 1e9;
    entry["measured_device_to_host_gbs"] = rates.device_to_host / 1e9;
    entry["measured_launch_queued_us"] = rates.launch_queued * 1e6;
    entry["measured_launch_and_wait_us"] = rates.launch_and_wait * 1e6;
  }
  if (report["devices"].empty()) report["message"] = why_no_devices();
  return report;
}

std::string size_text(std::size_t bytes) {
  if (bytes >= std::size_t{1} << 20) return fmt::format("{:.6g} MiB", static_cast<double>(bytes) / (1 << 20));
  return bytes >= 1024 ? fmt::format("{:g} KiB", static_cast<double>(bytes) / 1024)
                       : fmt::format("{} B", bytes);
}

/// A key's last word, where it is a unit, moves behind the value.
void print_figure(std::string key, const json_t& value) {
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  if (value.is_boolean()) text = value.get<bool>() ? "yes" : "no";
  if (value.is_array())
    text = value.empty() ? "none" : fmt::format("{}", fmt::join(value.get<std::vector<int>>(), ", "));
  if (key.ends_with("_bytes") && value.is_number()) text = size_text(value.get<std::size_t>());
  for (const auto& [ending, unit] : {std::pair{"_mhz", "MHz"}, {"_gbs", "GB/s"}, {"_us", "us"}}) {
    if (key.ends_with(ending)) text = fmt::format("{:.1f} {}", value.get<double>(), unit);
  }
  if (key.ends_with("_bytes") || value.is_number_float()) key.erase(key.rfind('_'));
  std::ranges::replace(key, '_', ' ');
  fmt::print("  {:<26}{}\n", key, text);
}

void print(const json_t& report) {
  fmt::print("CUDA runtime {}", report["runtime_version"].get<std::string>());
  if (!report["driver_version"].is_null())
    fmt::print(", driver for CUDA {}", report["driver_version"].get<std::string>());
  fmt::print("\n");
  if (report.contains("message")) fmt::print("No devices: {}.\n", report["message"].get<std::string>());
  for (const json_t& device : report["devices"]) {
    fmt::print("\nDevice {}\n", device["ordinal"].get<int>());
    for (const auto& figure : device.items()) {
      if (figure.key() != "ordinal") print_figure(figure.key(), figure.value());
    }
  }
}

}  // namespace

void add_devices_command(CLI::App& app) {
  CLI::App* const command = app.add_subcommand("devices", "Describe every GPU");
  const CLI::Option* const json =
      command->add_flag("--json")->description("Print an object with a \"devices\" list");
  const CLI::Option* const measured =
      command->add_flag("--measure")->description("Also measure copies and launches");
  command->callback([=] {
    const json_t report = make_report(measured->count() > 0);
    if (json->count() > 0) {
      fmt::print("{}\n", report.dump(2));
    } else {
      print(report);
    }
  });
}

}  // namespace gantry::tools
