#include <gantry/alloc/backend.hpp>

#include <thread>
#include <vector>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/detail/handles.hpp>
#include <gantry/context/detail/runtime_memory.hpp>

#include "range.hpp"

namespace gantry {
namespace {

using detail::address_of;
using detail::check_driver;
using detail::legacy_is_barred;
using detail::succeeded;

/// Makes the device current, and lifts the ban that any thread's global capture puts on calls.
struct scope_t {
  explicit scope_t(int device) : guard(device) {}

  device_guard_t guard;
  detail::relaxed_capture_t relaxed;
};

class cuda_backend_t final : public backend_t {
 public:
  explicit cuda_backend_t(int device)
      : device_(resolve_device(device)), total_bytes_(device_props(device_).totalGlobalMem) {}

  int device() const override { return device_; }
  std::size_t total_bytes() const override { return total_bytes_; }

  std::size_t free_bytes() override {
    const device_guard_t guard(device_);
    return detail::device_free_bytes();
  }

  void run_on_device(const std::function<void()>& call) override {
    const scope_t scope(device_);
    call();
  }

  void* alloc(std::size_t bytes, memory_space_t space) override {
    const device_guard_t guard(device_);
    return detail::runtime_alloc(bytes, space);
  }

  void free(void* block, memory_space_t space) override {
    const device_guard_t guard(device_);
    detail::runtime_free(block, space);
  }

  std::size_t granularity() override {
    if (!has(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) return 0;
    const scope_t scope(device_);
    const CUmemAllocationProp kind = memory_kind();
    std::size_t bytes = 0;
    check_driver(
        GANTRY_DRIVER(cuMemGetAllocationGranularity)(&bytes, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
        "cuMemGetAllocationGranularity");
    return bytes;
  }

  void* reserve(std::size_t bytes) override {
    const scope_t scope(device_);
    CUdeviceptr address = 0;
    const CUresult result = GANTRY_DRIVER(cuMemAddressReserve)(&address, bytes, 0, 0, 0);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check_driver(result, "cuMemAddressReserve");
    return detail::pointer_to(address);
  }

  void unreserve(void* address, std::size_t bytes) noexcept override {
    try {
      const scope_t scope(device_);
      GANTRY_DRIVER(cuMemAddressFree)(address_of(address), bytes);
    } catch (const cuda_error_t&) {  // NOLINT(bugprone-empty-catch): the device is gone, and its addresses
                                     // with it.
    }
  }

  bool map(void* address, std::size_t bytes, std::span<const int> peers) override {
    const scope_t scope(device_);
    std::vector<CUmemAccessDesc> users{access_for(device_)};
    for (const int peer : peers) users.push_back(access_for(peer));

    const CUmemAllocationProp kind = memory_kind();
    CUmemGenericAllocationHandle memory = 0;
    const char* call = "cuMemCreate";
    CUresult result = GANTRY_DRIVER(cuMemCreate)(&memory, bytes, &kind, 0);
    if (result == CUDA_SUCCESS) {
      call = "cuMemMap";
      result = GANTRY_DRIVER(cuMemMap)(address_of(address), bytes, 0, memory, 0);
      GANTRY_DRIVER(cuMemRelease)(memory);  // The memory now lives as long as its mapping.
    }
    if (result == CUDA_SUCCESS) {
      call = "cuMemSetAccess";
      result = GANTRY_DRIVER(cuMemSetAccess)(address_of(address), bytes, users.data(), users.size());
      if (result != CUDA_SUCCESS) GANTRY_DRIVER(cuMemUnmap)(address_of(address), bytes);
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return false;
    check_driver(result, call);
    return true;
  }

  void unmap(void* address, std::size_t bytes) override {
    const scope_t scope(device_);
    check_driver(GANTRY_DRIVER(cuMemUnmap)(address_of(address), bytes), "cuMemUnmap");
  }

  cudaStream_t create_stream() override {
    const scope_t scope(device_);
    return detail::make_stream(cudaStreamNonBlocking).release();
  }

  void destroy_stream(cudaStream_t stream) noexcept override { succeeded(cudaStreamDestroy(stream)); }

  void synchronize(cudaStream_t stream) override {
    const scope_t scope(device_);
    check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  }

  bool synchronize_device() override {
    const scope_t scope(device_);
    if (legacy_is_barred()) return false;
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    return true;
  }

  cudaEvent_t create_event() override {
    const scope_t scope(device_);
    return detail::make_event(cudaEventDisableTiming).release();
  }

  void destroy_event(cudaEvent_t event) noexcept override { succeeded(cudaEventDestroy(event)); }

  bool record(cudaEvent_t event, cudaStream_t stream) override {
    const scope_t scope(device_);
    if (stream == cudaStreamLegacy && legacy_is_barred()) return false;
    check(cudaEventRecord(event, stream), "cudaEventRecord");
    return true;
  }

  bool enqueue_wait(cudaStream_t stream, cudaEvent_t event) override {
    const scope_t scope(device_);
    if (stream == cudaStreamLegacy && legacy_is_barred()) return false;
    check(cudaStreamWaitEvent(stream, event), "cudaStreamWaitEvent");
    return true;
  }

  bool is_done(cudaEvent_t event) override {
    const scope_t scope(device_);
    const cudaError_t code = cudaEventQuery(event);
    if (code == cudaErrorNotReady) return false;
    check(code, "cudaEventQuery");
    return true;
  }

  void wait(cudaEvent_t event) override {
    const scope_t scope(device_);
    check(cudaEventSynchronize(event), "cudaEventSynchronize");
  }

  bool is_capturing(cudaStream_t stream) override {
    // The usual answer comes straight from the driver, since each further call shows on the warm path.
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const bool created = address_of(stream) > address_of(cudaStreamPerThread);
    if (created && query_capture_(stream, &status) == CUDA_SUCCESS) [[likely]] {
      return status != CU_STREAM_CAPTURE_STATUS_NONE;
    }
    return !detail::is_legacy(stream) && is_capturing_on_device(stream);
  }

  std::uint64_t capture_id(cudaStream_t stream) override {
    if (!is_capturing(stream)) return 0;
    const device_guard_t guard(device_);
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    unsigned long long id = 0;
    check(cudaStreamGetCaptureInfo(stream, &status, &id), "cudaStreamGetCaptureInfo");
    return status == cudaStreamCaptureStatusActive ? id + 1 : 0;
  }

  void on_graph_release(cudaStream_t stream, std::function<void()> released) override {
    const scope_t scope(device_);
    detail::on_graph_release(stream, std::move(released));
  }

  void sleep(std::chrono::microseconds time) override { std::this_thread::sleep_for(time); }

  void fill(void* address, std::size_t bytes, std::byte value, cudaStream_t stream) override {
    const scope_t scope(device_);
    check(cudaMemsetAsync(address, static_cast<int>(value), bytes, stream), "cudaMemsetAsync");
    synchronize(stream);
  }

  void read(std::span<std::byte> out, const void* address, cudaStream_t stream) override {
    const scope_t scope(device_);
    check(cudaMemcpyAsync(out.data(), address, out.size(), cudaMemcpyDefault, stream), "cudaMemcpyAsync");
    synchronize(stream);
  }

 private:
  /// For the per-thread handle, which names a stream of the current device, and for a thread new to CUDA.
  [[gnu::noinline]] bool is_capturing_on_device(cudaStream_t stream) const {
    const device_guard_t guard(device_);
    return gantry::is_capturing(stream);
  }

  bool has(CUdevice_attribute attribute) const {
    int value = 0;
    check_driver(GANTRY_DRIVER(cuDeviceGetAttribute)(&value, attribute, device_), "cuDeviceGetAttribute");
    return value != 0;
  }

  static CUmemAccessDesc access_for(int device) {
    CUmemAccessDesc access{};
    access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    access.location.id = device;
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return access;
  }

  CUmemAllocationProp memory_kind() const {
    CUmemAllocationProp kind{};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location = access_for(device_).location;
    // As with cudaMalloc, a network card may then reach the memory.
    kind.allocFlags.gpuDirectRDMACapable =
        has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) ? 1 : 0;
    return kind;
  }

  int device_;
  std::size_t total_bytes_;
  decltype(&cuStreamIsCapturing) query_capture_ = GANTRY_DRIVER(cuStreamIsCapturing);
};

}  // namespace

backend_ref_t::backend_ref_t(int device) : shared_ptr(std::make_shared<cuda_backend_t>(device)) {}

}  // namespace gantry
