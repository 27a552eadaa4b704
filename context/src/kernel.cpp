#include <gantry/context/kernel.hpp>

#include <algorithm>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/driver.hpp>
#include <gantry/context/immortal.hpp>

namespace gantry::detail {

struct kernel_record_t {
  CUkernel handle = nullptr;
  int ptx_version = 0;
  int max_threads = 0;
  int registers = 0;
  std::size_t static_shared_bytes = 0;
  int device_sms = 0;
};

namespace {

struct records_t {
  std::mutex mutex;
  std::map<std::pair<const void*, int>, kernel_record_t> by_kernel_and_device;
};

std::size_t block_shared_bytes(const cudaDeviceProp& props) {
  return std::max(props.sharedMemPerBlock, props.sharedMemPerBlockOptin);
}

kernel_record_t describe(CUkernel handle, int device) {
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    check_driver(GANTRY_DRIVER(cuKernelGetAttribute)(&value, which, handle, device), "cuKernelGetAttribute");
    return value;
  };
  const cudaDeviceProp& card = device_props(device);
  const kernel_record_t record{
      .handle = handle,
      .ptx_version = attribute(CU_FUNC_ATTRIBUTE_PTX_VERSION),
      .max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
      .static_shared_bytes = static_cast<std::size_t>(attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)),
      .device_sms = card.multiProcessorCount};
  // The opt-in is only a ceiling, so it is raised once, to the most that the card allows.
  const auto ceiling = static_cast<int>(block_shared_bytes(card) - record.static_shared_bytes);
  check_driver(GANTRY_DRIVER(cuKernelSetAttribute)(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, ceiling,
                                                   handle, device),
               "cuKernelSetAttribute");
  return record;
}

kernel_record_t& find_record(const void* kernel, cudaError_t (*lookup)(cudaKernel_t*, const void*),
                             int device) {
  auto& records = immortal<records_t>();
  const std::pair key(kernel, device);
  std::unique_lock lock(records.mutex);
  if (const auto found = records.by_kernel_and_device.find(key);
      found != records.by_kernel_and_device.end()) {
    return found->second;
  }
  lock.unlock();  // Loading a kernel can take long, and other threads have launches to make.
  const relaxed_capture_t relaxed;
  cudaKernel_t handle = nullptr;
  check(lookup(&handle, kernel), "cudaGetKernel");
  const kernel_record_t record = describe(handle, device);
  lock.lock();
  return records.by_kernel_and_device.try_emplace(key, record).first->second;
}

int gpu_of(const context_t& context) {
  if (context.is_host()) throw std::invalid_argument("gantry: a host context cannot launch a kernel");
  return context.device();
}

}  // namespace

kernel_t::kernel_t(const void* kernel, lookup_t lookup, context_t& context)
    : context_(context),
      props_(context.props()),
      device_(gpu_of(context)),
      guard_(device_),
      record_(find_record(kernel, lookup, device_)) {}

int kernel_t::max_threads() const noexcept {
  return std::min(record_.max_threads, props_.maxThreadsPerBlock);
}

std::size_t kernel_t::max_shared_bytes() const noexcept {
  const std::size_t bytes = block_shared_bytes(props_);
  return bytes - std::min(bytes, record_.static_shared_bytes);
}

int kernel_t::max_blocks() const noexcept {
  const bool fewer_sms = props_.multiProcessorCount < record_.device_sms;
  return fewer_sms ? std::min(props_.multiProcessorCount, props_.maxGridSize[0]) : props_.maxGridSize[0];
}

int kernel_t::resident_blocks(int threads, std::size_t shared_bytes) const {
  // Worked out from the report, not asked of the driver: it costs nothing and obeys the context. Registers
  // go to warps in units of 256, from four equal files.
  const int warps = (threads + 31) / 32;
  const int warp_registers = std::max(1, (record_.registers + 7) / 8) * 256;
  const int by_registers = props_.regsPerMultiprocessor / 4 / warp_registers * 4 / warps;
  const std::size_t block_bytes =
      shared_bytes + record_.static_shared_bytes + props_.reservedSharedMemPerBlock;
  const auto by_shared =
      static_cast<int>(props_.sharedMemPerMultiprocessor / std::max<std::size_t>(block_bytes, 1));
  const int per_sm = std::min({by_registers, by_shared, props_.maxThreadsPerMultiProcessor / (warps * 32),
                               props_.maxBlocksPerMultiProcessor});
  return std::min(std::max(per_sm, 1) * std::max(props_.multiProcessorCount, 1), max_blocks());
}

void kernel_t::launch(const launch_plan_t& plan, cudaStream_t stream, void** arguments,
                      bool awaits_predecessor) const {
  CUlaunchAttribute early_start{};
  early_start.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early_start.value.programmaticStreamSerializationAllowed = 1;
  const bool starts_early = awaits_predecessor && std::min(record_.ptx_version, context_.ptx_version()) >= 90;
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
  check_driver(GANTRY_DRIVER(cuLaunchKernelEx)(&config, function, arguments, nullptr), "cuLaunchKernelEx");
}

}  // namespace gantry::detail
