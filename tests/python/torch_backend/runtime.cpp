#include "runtime.hpp"

#include <map>
#include <mutex>

gantry::test::runtime_t& gantry::test::runtime() {
  static auto* const instance = new runtime_t();
  return *instance;
}

namespace {

using gantry::test::runtime;

thread_local int current = 0;

gantry::backend_t& device() { return *runtime().devices.at(current); }

/// The device that made a block or an event.
int& home_of(const void* handle) {
  static std::mutex mutex;
  static std::map<const void*, int> homes;
  const std::scoped_lock lock(mutex);
  return homes[handle];
}

gantry::backend_t& device_of(const void* handle) { return *runtime().devices.at(home_of(handle)); }

cudaError_t done(auto&&... /*results*/) { return cudaSuccess; }

}  // namespace

// NOLINTBEGIN(readability-*): CUDA's headers name these functions and their parameters.
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) {
  return done(*count = static_cast<int>(runtime().devices.size()));
}
cudaError_t cudaGetDevice(int* ordinal) { return done(*ordinal = current); }
cudaError_t cudaSetDevice(int ordinal) { return done(current = ordinal); }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* most) { return done(*least = 0, *most = -1); }
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void*) { return done(*handle = {}); }

/// Every call to the driver fails.
cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
  constexpr auto refuse = +[] { return cudaErrorNotSupported; };
  return done(*function = reinterpret_cast<void*>(refuse), *result = cudaDriverEntryPointSuccess);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* props, int ordinal) {
  *props = {};
  return done(props->totalGlobalMem = runtime().devices.at(ordinal)->total_bytes());
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return done(*free = device().free_bytes(), *total = device().total_bytes());
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  *block = device().alloc(bytes, gantry::memory_space_device);
  return *block == nullptr ? cudaErrorMemoryAllocation : done(home_of(*block) = current);
}

cudaError_t cudaFree(void* block) {
  device_of(block).drain();
  device_of(block).free(block, gantry::memory_space_device);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void*, const void*, size_t, cudaMemcpyKind, cudaStream_t) {
  return done(runtime().last_copy = __func__);
}

cudaError_t cudaMemcpyPeerAsync(void*, int, const void*, int, size_t, cudaStream_t) {
  return done(runtime().last_copy = __func__);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return done(*stream = device().create_stream());
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return done(*status = device().is_capturing(stream) ? cudaStreamCaptureStatusActive
                                                      : cudaStreamCaptureStatusNone);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = device().create_event();
  return done(home_of(*event) = current);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return done(device_of(event).record(event, stream));
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return device_of(event).is_done(event) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  device_of(event).wait(event);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  device_of(event).destroy_event(event);
  return cudaSuccess;
}
// NOLINTEND(readability-*)
