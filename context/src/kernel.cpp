#include <gantry/context/detail/kernel.hpp>

#include <cxxabi.h>
#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/detail/room.hpp>
#include <gantry/context/device_info.hpp>

namespace gantry::detail {
namespace {

constexpr CUfunction_attribute shared_ceiling = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

/// How many shared libraries the process has unloaded. After each, an address may mean another kernel.
std::uint64_t unload_count() {
  std::uint64_t count = 0;
  const auto read_and_stop = [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
    *static_cast<std::uint64_t*>(result) = info->dlpi_subs;
    return 1;
  };
  dl_iterate_phdr(read_and_stop, &count);
  return count;
}

struct records_t {
  struct entry_t {
    kernel_record_t record;
    std::uint64_t unloads = 0;  // When the record was made.
  };
  std::mutex mutex;
  std::map<std::pair<const void*, int>, entry_t> by_kernel_and_device;
  std::set<std::string> names;
};

/// As `scale` for `void (anonymous namespace)::scale<float>(float*)`. Empty on a driver that cannot say.
std::string short_name(CUkernel handle) {
  const char* mangled = nullptr;
  if (driver_version() < 12030 ||
      GANTRY_DRIVER_SINCE(12030, cuKernelGetName)(&mangled, handle) != CUDA_SUCCESS)
    return {};
  const std::unique_ptr<char, decltype(&std::free)> full(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free);
  std::string name = full ? full.get() : mangled;
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (auto at = name.find(anonymous); at != std::string::npos; at = name.find(anonymous))
    name.erase(at, anonymous.size());
  name.resize(std::min(name.size(), name.find_first_of("<(")));
  return name.substr(name.rfind(' ') + 1);
}

kernel_record_t describe(CUkernel handle, int device) {
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    check_driver(GANTRY_DRIVER(cuKernelGetAttribute)(&value, which, handle, device), "cuKernelGetAttribute");
    return value;
  };
  const cudaDeviceProp& card = device_props(device);
  const kernel_record_t record{.handle = handle,
                               .needs = {.max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                                         .registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
                                         .static_shared_bytes = static_cast<std::size_t>(
                                             attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES))},
                               .ptx_version = attribute(CU_FUNC_ATTRIBUTE_PTX_VERSION),
                               .device_sms = card.multiProcessorCount,
                               .name = {}};
  // The opt-in is only a ceiling, so it is raised once, to the most that the card allows.
  const auto ceiling = static_cast<int>(max_shared_bytes(record.needs, card));
  check_driver(GANTRY_DRIVER(cuKernelSetAttribute)(shared_ceiling, ceiling, handle, device),
               "cuKernelSetAttribute");
  return record;
}

kernel_record_t find_record(const void* kernel, kernel_lookup_t lookup, int device) {
  auto& records = immortal<records_t>();
  const std::pair key(kernel, device);
  const std::uint64_t unloads = unload_count();
  std::unique_lock lock(records.mutex);
  const auto found = records.by_kernel_and_device.find(key);
  if (found != records.by_kernel_and_device.end() && found->second.unloads == unloads) {
    return found->second.record;
  }
  lock.unlock();  // Loading a kernel can take long, and other threads have launches to make.
  const relaxed_capture_t relaxed;
  cudaKernel_t handle = nullptr;
  kernel_record_t record = with_room([&] {
    check(lookup(&handle, kernel), "cudaGetKernel");
    return describe(handle, device);
  });
  std::string name = short_name(handle);
  lock.lock();
  record.name = *records.names.insert(std::move(name)).first;
  records.by_kernel_and_device[key] = {.record = record, .unloads = unloads};
  return record;
}

/// A ceiling from the user's own cudaFuncSetAttribute overrides the one that `describe` set. False if it was
/// high enough.
bool raise_users_ceiling(const kernel_record_t& record, int device, std::size_t shared_bytes) {
  const relaxed_capture_t relaxed;
  CUfunction function = nullptr;
  check_driver(GANTRY_DRIVER(cuKernelGetFunction)(&function, record.handle), "cuKernelGetFunction");
  int ceiling = 0;
  check_driver(GANTRY_DRIVER(cuFuncGetAttribute)(&ceiling, shared_ceiling, function), "cuFuncGetAttribute");
  if (std::cmp_greater_equal(ceiling, shared_bytes)) return false;
  ceiling = static_cast<int>(max_shared_bytes(record.needs, device_props(device)));
  check_driver(GANTRY_DRIVER(cuFuncSetAttribute)(function, shared_ceiling, ceiling), "cuFuncSetAttribute");
  return true;
}

int gpu_of(const context_t& context) {
  if (context.is_host()) throw std::invalid_argument("gantry: a host context cannot launch a kernel");
  return context.device();
}

}  // namespace

kernel_t::kernel_t(const void* kernel, kernel_lookup_t lookup, context_t& context)
    : context_(context),
      props_(context.props()),
      limits_(context.limits()),
      device_(gpu_of(context)),
      guard_(device_),
      record_(find_record(kernel, lookup, device_)) {}

int kernel_t::max_threads() const noexcept {
  return std::min(record_.needs.max_threads, limits_.max_threads_per_block);
}

std::size_t kernel_t::max_shared_bytes() const noexcept {
  return limits_.shared_per_block - std::min(limits_.shared_per_block, record_.needs.static_shared_bytes);
}

int kernel_t::resident_blocks(int threads, std::size_t shared_bytes) const {
  // Worked out from the report, not asked of the driver: it costs nothing and obeys the context.
  const int per_sm = blocks_per_sm(record_.needs, threads, shared_bytes, props_);
  return std::min(std::max(per_sm, 1) * limits_.sms, limits_.max_blocks);
}

int kernel_t::max_blocks(int threads, std::size_t shared_bytes) const {
  const int reached = limits_.partition_sms > 0 ? limits_.partition_sms : record_.device_sms;
  return limits_.sms < reached ? resident_blocks(threads, shared_bytes) : limits_.max_blocks;
}

void kernel_t::launch(const launch_plan_t& plan, cudaStream_t stream, void** arguments,
                      bool dependent) const {
  CUlaunchAttribute early_start{};
  early_start.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early_start.value.programmaticStreamSerializationAllowed = 1;
  const bool starts_early = dependent && std::min(record_.ptx_version, context_.ptx_version()) >= 90;
  const CUlaunchConfig config{.gridDimX = plan.grid.x,
                              .gridDimY = plan.grid.y,
                              .gridDimZ = plan.grid.z,
                              .blockDimX = plan.block.x,
                              .blockDimY = plan.block.y,
                              .blockDimZ = plan.block.z,
                              .sharedMemBytes = static_cast<unsigned>(plan.shared_bytes),
                              .hStream = stream,
                              .attrs = &early_start,
                              .numAttrs = starts_early ? 1U : 0U};
  auto* const function = reinterpret_cast<CUfunction>(record_.handle);
  with_room([&] {
    check_driver(GANTRY_DRIVER(cuLaunchKernelEx)(&config, function, arguments, nullptr), "cuLaunchKernelEx");
  });
}

void kernel_t::launch_checked(const launch_plan_t& plan, cudaStream_t stream, void** arguments) const {
  if (plan.empty()) return;
  validate(plan, record_.needs, props_);
  // Asking for the ceiling costs a tenth of a launch, so it waits for a refusal. A capture may not survive
  // one.
  if (plan.shared_bytes > 0 && is_capturing(stream)) raise_users_ceiling(record_, device_, plan.shared_bytes);
  try {
    launch(plan, stream, arguments, false);
  } catch (const cuda_error_t& error) {
    if (error.code() != cudaErrorInvalidValue || !raise_users_ceiling(record_, device_, plan.shared_bytes))
      throw;
    launch(plan, stream, arguments, false);
  }
}

}  // namespace gantry::detail
