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

#if CUDART_VERSION >= 13000
constexpr auto get_capture_info = cudaStreamGetCaptureInfo;
constexpr auto get_dependencies = cudaGraphNodeGetDependencies;
#else
constexpr auto get_capture_info = cudaStreamGetCaptureInfo_v3;
constexpr auto get_dependencies = cudaGraphNodeGetDependencies_v2;
#endif

bool is_created(cudaStream_t stream) { return address_of(stream) > address_of(cudaStreamPerThread); }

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

  std::vector<int> peers() override {
    std::vector<int> found;
    for (int peer = 0, count = device_count(); peer < count; ++peer) {
      int can = 0;
      if (peer != device_) check(cudaDeviceCanAccessPeer(&can, peer, device_), "cudaDeviceCanAccessPeer");
      if (can != 0) found.push_back(peer);
    }
    return found;
  }

  std::vector<std::shared_ptr<backend_t>> other_devices() override {
    std::vector<std::shared_ptr<backend_t>> found;
    for (int other = 0, count = device_count(); other < count; ++other) {
      unsigned flags = 0;
      int is_open = 0;
      check_driver(GANTRY_DRIVER(cuDevicePrimaryCtxGetState)(other, &flags, &is_open),
                   "cuDevicePrimaryCtxGetState");
      if (is_open != 0 && other != device_) found.push_back(std::make_shared<cuda_backend_t>(other));
    }
    return found;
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
      const auto admit = [&](int device) {
        const CUmemAccessDesc access = access_for(device);
        return GANTRY_DRIVER(cuMemSetAccess)(address_of(address), bytes, &access, 1);
      };
      result = admit(device_);
      for (const int peer : peers) {
        if (result == CUDA_SUCCESS && admit(peer) == CUDA_ERROR_OUT_OF_MEMORY)
          result = CUDA_ERROR_OUT_OF_MEMORY;
      }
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

  void destroy_stream(cudaStream_t stream) noexcept override {
    detail::destroy_with_t<cudaStreamDestroy>{device_}(stream);
  }

  void synchronize(cudaStream_t stream) override {
    const scope_t scope(device_);
    check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  }

  std::uint64_t stream_id(cudaStream_t stream) override {
    if (stream == cudaStreamLegacy)
      return 0;  // It never dies, and asking would ruin a blocking stream's capture.
    unsigned long long id = 0;
    check_driver(on_stream(stream, [&] { return get_id_(stream, &id); }), "cuStreamGetId");
    return id;
  }

  void drain() override {
    // Giving memory back makes the driver wait for the device, which unlike cudaDeviceSynchronize it can do
    // beside a capture.
    const scope_t scope(device_);
    if (void* const block = detail::runtime_alloc(1, memory_space_device)) {
      check(cudaFree(block), "cudaFree");
    } else if (void* const pinned = detail::runtime_alloc(1, memory_space_host)) {
      check(cudaFreeHost(pinned), "cudaFreeHost");
    } else {
      check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    }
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

  cudaEvent_t create_event_for(cudaStream_t stream) override {
    const scope_t scope(device_);
    CUcontext home = nullptr;
    check_driver(GANTRY_DRIVER(cuStreamGetCtx)(stream, &home), "cuStreamGetCtx");
    check_driver(GANTRY_DRIVER(cuCtxPushCurrent)(home), "cuCtxPushCurrent");
    cudaEvent_t event = nullptr;
    const CUresult result = GANTRY_DRIVER(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING);
    GANTRY_DRIVER(cuCtxPopCurrent)(&home);
    check_driver(result, "cuEventCreate");
    return event;
  }

  void destroy_event(cudaEvent_t event) noexcept override {
    detail::destroy_with_t<cudaEventDestroy>{device_}(event);
  }

  bool record(cudaEvent_t event, cudaStream_t stream) override {
    return queue_on(stream, "cuEventRecord", [&] { return record_(event, stream); });
  }

  bool enqueue_wait(cudaStream_t stream, cudaEvent_t event) override {
    return queue_on(stream, "cuStreamWaitEvent",
                    [&] { return GANTRY_DRIVER(cuStreamWaitEvent)(stream, event, 0); });
  }

  bool is_done(cudaEvent_t event) override {
    const CUresult result = on_device([&] {
      const detail::relaxed_capture_t relaxed;
      return GANTRY_DRIVER(cuEventQuery)(event);
    });
    if (result == CUDA_ERROR_NOT_READY) return false;
    if (result != CUDA_ERROR_CONTEXT_IS_DESTROYED) check_driver(result, "cuEventQuery");
    return true;
  }

  void wait(cudaEvent_t event) override {
    const scope_t scope(device_);
    check(cudaEventSynchronize(event), "cudaEventSynchronize");
  }

  bool record_device(cudaEvent_t event) override {
    const scope_t scope(device_);
    if (legacy_is_barred()) return false;
    CUcontext context = nullptr;
    check_driver(GANTRY_DRIVER(cuCtxGetCurrent)(&context), "cuCtxGetCurrent");
    const CUresult result = GANTRY_DRIVER_SINCE(12050, cuCtxRecordEvent)(context, event);
    if (result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) return false;
    check_driver(result, "cuCtxRecordEvent");
    return true;
  }

  bool is_capturing(cudaStream_t stream) override {
    // The usual answer comes straight from the driver, since each further call shows on the warm path.
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (is_created(stream) && query_capture_(stream, &status) == CUDA_SUCCESS) [[likely]] {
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

  // A query that does not take the edges' data fails where a kernel may start early.

  std::vector<cudaGraphNode_t> capture_frontier(cudaStream_t stream) override {
    const device_guard_t guard(device_);
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaGraphNode_t* nodes = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    std::size_t count = 0;
    check(get_capture_info(stream, &status, nullptr, nullptr, &nodes, &edges, &count),
          "cudaStreamGetCaptureInfo");
    if (status != cudaStreamCaptureStatusActive) {
      throw cuda_error_t(cudaErrorStreamCaptureInvalidated, "cudaStreamGetCaptureInfo");
    }
    return {nodes, nodes + count};
  }

  std::vector<cudaGraphNode_t> dependencies(cudaGraphNode_t node) override {
    const scope_t scope(device_);
    std::size_t count = 0;
    check(get_dependencies(node, nullptr, nullptr, &count), "cudaGraphNodeGetDependencies");
    std::vector<cudaGraphNode_t> nodes(count);
    std::vector<cudaGraphEdgeData> edges(count);
    if (count > 0)
      check(get_dependencies(node, nodes.data(), edges.data(), &count), "cudaGraphNodeGetDependencies");
    return nodes;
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
    return on_device([&] { return gantry::is_capturing(stream); });
  }

  /// Makes a call with the device current. Mostly it is, which the driver tells in a quarter of a guard's
  /// time.
  template <class Call>
  std::invoke_result_t<Call> on_device(Call call) const {
    CUdevice current = 0;
    if (get_device_(&current) == CUDA_SUCCESS && current == device_) return call();
    const device_guard_t guard(device_);
    return call();
  }

  /// A created stream knows its device. The built-in handles name streams of the current one.
  CUresult on_stream(cudaStream_t stream, auto call) const {
    return is_created(stream) ? call() : on_device(call);
  }

  bool queue_on(cudaStream_t stream, const char* name, auto call) const {
    if (detail::is_legacy(stream) && on_device(legacy_is_barred)) return false;
    const CUresult result = on_stream(stream, call);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
      throw cuda_error_t(
          cudaErrorStreamCaptureImplicit, name,
          "the allocator used stream 0 just as a blocking stream began to capture, which ruined that "
          "capture; capture a non-blocking stream, or give stream 0 a pool of its own");
    }
    check_driver(result, name);
    return true;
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
  decltype(&cuStreamGetId) get_id_ = GANTRY_DRIVER(cuStreamGetId);
  decltype(&cuEventRecord) record_ = GANTRY_DRIVER(cuEventRecord);
  decltype(&cuCtxGetDevice) get_device_ = GANTRY_DRIVER(cuCtxGetDevice);
};

}  // namespace

bool backend_t::wait_for(cudaEvent_t event, std::chrono::milliseconds time) {
  const auto deadline = std::chrono::steady_clock::now() + time;
  for (; !is_done(event); std::this_thread::yield()) {  // CUDA's own waits spin too.
    if (std::chrono::steady_clock::now() >= deadline) return false;
  }
  return true;
}

backend_ref_t::backend_ref_t(int device) : shared_ptr(std::make_shared<cuda_backend_t>(device)) {}

}  // namespace gantry
