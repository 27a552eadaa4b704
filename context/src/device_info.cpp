#include <gantry/context/device_info.hpp>

#include <algorithm>
#include <iomanip>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/error.hpp>

namespace gantry {
namespace {

/// What the driver does not report.
struct architecture_t {
  int version;
  int cores_per_sm;
  int concurrent_kernels;
};

constexpr std::array<architecture_t, 11> architectures{{{75, 64, 128},
                                                        {80, 64, 128},
                                                        {86, 128, 128},
                                                        {87, 128, 128},
                                                        {89, 128, 128},
                                                        {90, 128, 128},
                                                        {100, 128, 128},
                                                        {103, 128, 128},
                                                        {110, 128, 128},
                                                        {120, 128, 128},
                                                        {121, 128, 128}}};

std::string hex(unsigned value, int digits) {
  std::ostringstream text;
  text << std::hex << std::setfill('0') << std::setw(digits) << value;
  return text.str();
}

std::string uuid_string(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += hex(static_cast<unsigned char>(uuid.bytes[i]), 2);
  }
  return text;
}

device_t read_device(int ordinal, const cudaDeviceProp& props) {
  device_t device = detail::describe_device(props);
  device.ordinal = ordinal;
  device.core_clock = 1e3 * device.attribute(cudaDevAttrClockRate);
  device.memory_clock = 1e3 * device.attribute(cudaDevAttrMemoryClockRate);
  device.peak_bandwidth = 2 * device.memory_clock * device.memory_bus_bits / 8;  // Two transfers a cycle.
  return device;
}

struct device_cache_t {
  std::mutex mutex;
  std::map<int, device_t> by_ordinal;
};

}  // namespace

device_t detail::describe_device(const cudaDeviceProp& props) {
  device_t device;
  device.name = props.name;
  device.uuid = uuid_string(props.uuid);
  device.pci_address =
      hex(props.pciDomainID, 4) + ':' + hex(props.pciBusID, 2) + ':' + hex(props.pciDeviceID, 2) + ".0";
  device.major = props.major;
  device.minor = props.minor;
  device.sms = props.multiProcessorCount;
  device.memory_bus_bits = props.memoryBusWidth;
  device.total_memory = props.totalGlobalMem;
  device.l2_cache = props.l2CacheSize;
  device.constant_memory = props.totalConstMem;
  device.shared_per_block = props.sharedMemPerBlock;
  device.shared_per_block_opt_in = props.sharedMemPerBlockOptin;
  device.shared_per_sm = props.sharedMemPerMultiprocessor;
  device.registers_per_block = props.regsPerBlock;
  device.registers_per_sm = props.regsPerMultiprocessor;
  device.warp_size = props.warpSize;
  device.max_threads_per_block = props.maxThreadsPerBlock;
  device.max_threads_per_sm = props.maxThreadsPerMultiProcessor;
  device.max_block = std::to_array(props.maxThreadsDim);
  device.max_grid = std::to_array(props.maxGridSize);
  device.max_pitch = props.memPitch;
  device.texture_alignment = props.textureAlignment;
  device.ecc = props.ECCEnabled != 0;
  device.copy_engines = props.asyncEngineCount;
  device.copies_overlap_kernels = props.asyncEngineCount > 0;
  device.concurrent_kernels = props.concurrentKernels != 0;

  const auto* const known =
      std::ranges::find(architectures, props.major * 10 + props.minor, &architecture_t::version);
  if (known != architectures.end()) {
    device.cores_per_sm = known->cores_per_sm;
    device.cores = known->cores_per_sm * device.sms;
    device.max_concurrent_kernels = known->concurrent_kernels;
  }
  if (!device.concurrent_kernels) device.max_concurrent_kernels = 1;
  return device;
}

std::size_t device_t::free_memory() const {
  const device_guard_t guard(ordinal);
  const detail::relaxed_capture_t relaxed;
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return free;
}

int device_t::attribute(cudaDeviceAttr which) const {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "cudaDeviceGetAttribute");
  return value;
}

bool device_t::can_access_peer(int peer) const {
  int can = 0;
  check(cudaDeviceCanAccessPeer(&can, ordinal, resolve_device(peer)), "cudaDeviceCanAccessPeer");
  return can != 0;
}

const device_t& device_info(int ordinal) {
  ordinal = resolve_device(ordinal);
  auto& cache = detail::immortal<device_cache_t>();
  const std::scoped_lock lock(cache.mutex);
  const auto found = cache.by_ordinal.find(ordinal);
  if (found != cache.by_ordinal.end()) return found->second;
  return cache.by_ordinal.emplace(ordinal, read_device(ordinal, device_props(ordinal))).first->second;
}

std::vector<device_t> devices() {
  std::vector<device_t> all(device_count());
  for (int ordinal = 0; device_t& device : all) device = device_info(ordinal++);
  return all;
}

const device_t& best_device() {
  const auto rank = [](const device_t& device) { return std::pair(device.peak_bandwidth, device.sms); };
  const device_t* best = &device_info(0);
  for (int ordinal = 1; ordinal < device_count(); ++ordinal) {
    if (rank(device_info(ordinal)) > rank(*best)) best = &device_info(ordinal);
  }
  return *best;
}

std::string device_prop_string(const device_t& device) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(0) << device.name << " (device " << device.ordinal << "): sm_"
       << device.major << device.minor << ", " << device.sms << " SMs, "
       << (device.cores ? std::to_string(*device.cores) : "unknown") << " cores at "
       << device.core_clock / 1e6 << " MHz, " << (device.total_memory >> 20) << " MiB at "
       << device.peak_bandwidth / 1e9 << " GB/s";
  return text.str();
}

std::string device_prop_string(const context_t& context) {
  const cudaDeviceProp& props = context.props();
  if (context.is_host()) return "host: " + std::to_string(props.multiProcessorCount) + " hardware threads";
  return device_prop_string(read_device(context.device(), props));
}

int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "cudaDriverGetVersion");
  return version;
}

int runtime_version() {
  // With no driver the call fails, and the version that the library was built with is the answer.
  int version = 0;
  return detail::succeeded(cudaRuntimeGetVersion(&version)) ? version : CUDART_VERSION;
}

}  // namespace gantry
