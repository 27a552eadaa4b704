// CMakeLists.txt gives the linker a --wrap for each line here that starts with WRAP or WATCH.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <string_view>
#include <utility>

#include "second_device.hpp"

using gantry::test::simulation;

namespace {

thread_local int current = 0;

void note(const char* call) { simulation.calls[current].insert(call); }

decltype(&cuLaunchKernelEx) real_launch = nullptr;

CUresult watched_launch(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  note("cuLaunchKernelEx");
  return real_launch(config, function, arguments, extra);
}

decltype(&cuCtxSetCurrent) real_bind = nullptr;

/// A thread with no driver context is on device 0.
CUresult watched_bind(CUcontext context) {
  if (context == nullptr) current = 0;
  return real_bind(context);
}

decltype(&cuKernelGetAttribute) real_get = nullptr;
decltype(&cuKernelSetAttribute) real_set = nullptr;

CUresult get_on_device_0(int* value, CUfunction_attribute which, CUkernel kernel, CUdevice /*device*/) {
  return real_get(value, which, kernel, 0);
}

CUresult set_on_device_0(CUfunction_attribute which, int value, CUkernel kernel, CUdevice /*device*/) {
  return real_set(which, value, kernel, 0);
}

decltype(&cuPointerGetAttribute) real_ask = nullptr;

/// While device 0 is closed, all memory is device 1's.
CUresult simulated_pointer(void* value, CUpointer_attribute which, CUdeviceptr pointer) {
  const CUresult result = real_ask(value, which, pointer);
  if (which == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && simulation.closed) *static_cast<int*>(value) = 1;
  return result;
}

CUresult simulated_device(CUdevice* device) {
  *device = current;
  return CUDA_SUCCESS;
}

CUresult simulated_context_id(CUcontext /*context*/, unsigned long long* id) {
  *id = current + 1;
  return CUDA_SUCCESS;
}

CUresult simulated_state(CUdevice device, unsigned* /*flags*/, int* active) {
  *active = device == 0 && simulation.closed ? 0 : 1;
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAP(name, parameters)                     \
  extern "C" cudaError_t __real_##name parameters; \
  extern "C" cudaError_t __wrap_##name parameters
#define WATCH(name, parameters, arguments) \
  WRAP(name, parameters) {                 \
    note(#name);                           \
    return __real_##name arguments;        \
  }
// NOLINTEND(bugprone-macro-parentheses)

WRAP(cudaGetDeviceCount, (int* count)) {
  const cudaError_t code = __real_cudaGetDeviceCount(count);
  if (code == cudaSuccess) *count = 2;
  return code;
}
WRAP(cudaGetDevice, (int* device)) {
  *device = current;
  return cudaSuccess;
}
WRAP(cudaSetDevice, (int device)) {
  simulation.switches += device != current ? 1 : 0;
  current = device;
  if (simulation.closed) note("cudaSetDevice");
  return __real_cudaSetDevice(0);
}
WRAP(cudaDriverGetVersion, (int* version)) {
  *version = 12020;
  return cudaSuccess;
}
#if CUDART_VERSION >= 13000
WRAP(cudaGetDeviceProperties, (cudaDeviceProp * props, int /*device*/)) {
  return __real_cudaGetDeviceProperties(props, 0);
}
#else
WRAP(cudaGetDeviceProperties_v2, (cudaDeviceProp * props, int /*device*/)) {
  return __real_cudaGetDeviceProperties_v2(props, 0);
}
#endif
WRAP(cudaDeviceGetAttribute, (int* value, cudaDeviceAttr which, int device)) {
  const cudaError_t code = __real_cudaDeviceGetAttribute(value, which, 0);
  if (which == cudaDevAttrMemoryClockRate) *value += device;  // Device 1 is the faster.
  return code;
}
WRAP(cudaDeviceCanAccessPeer, (int* can, int device, int peer)) {
  *can = simulation.peers && device != peer ? 1 : 0;
  return cudaSuccess;
}
WRAP(cudaDeviceEnablePeerAccess, (int peer, unsigned /*flags*/)) {
  note(peer != current ? "cudaDeviceEnablePeerAccess" : "peer access to itself");
  return cudaSuccess;
}
WRAP(cudaMemcpyPeerAsync,
     (void* to, int to_device, const void* from, int from_device, size_t n, cudaStream_t s)) {
  note(to_device == current && from_device != current ? "cudaMemcpyPeerAsync" : "a peer copy turned around");
  return __real_cudaMemcpyPeerAsync(to, 0, from, 0, n, s);
}
WRAP(cudaGetDriverEntryPointByVersion, (const char* name, void** entry, unsigned version,
                                        unsigned long long flags, cudaDriverEntryPointQueryResult* status)) {
  if (version > 12020) return cudaErrorInvalidValue;  // As on driver R535.
  const cudaError_t code = __real_cudaGetDriverEntryPointByVersion(name, entry, version, flags, status);
  const auto replace = [&]<class Function>(std::string_view which, Function stand_in, Function& real) {
    if (name == which)
      real = reinterpret_cast<Function>(std::exchange(*entry, reinterpret_cast<void*>(stand_in)));
  };
  replace("cuLaunchKernelEx", watched_launch, real_launch);
  replace("cuCtxSetCurrent", watched_bind, real_bind);
  replace("cuKernelGetAttribute", get_on_device_0, real_get);
  replace("cuKernelSetAttribute", set_on_device_0, real_set);
  replace("cuPointerGetAttribute", simulated_pointer, real_ask);
  if (std::string_view(name) == "cuCtxGetDevice") *entry = reinterpret_cast<void*>(simulated_device);
  if (std::string_view(name) == "cuCtxGetId") *entry = reinterpret_cast<void*>(simulated_context_id);
  if (std::string_view(name) == "cuDevicePrimaryCtxGetState")
    *entry = reinterpret_cast<void*>(simulated_state);
  return code;
}

WATCH(cudaMalloc, (void** block, size_t n), (block, n))
WATCH(cudaMallocManaged, (void** block, size_t n, unsigned flags), (block, n, flags))
WATCH(cudaHostAlloc, (void** block, size_t n, unsigned flags), (block, n, flags))
WATCH(cudaFree, (void* block), (block))
WATCH(cudaFreeHost, (void* block), (block))
WATCH(cudaMemGetInfo, (size_t* left, size_t* total), (left, total))
WATCH(cudaMemsetAsync, (void* to, int value, size_t n, cudaStream_t s), (to, value, n, s))
WATCH(cudaMemcpyAsync, (void* to, const void* from, size_t n, cudaMemcpyKind k, cudaStream_t s),
      (to, from, n, k, s))
WATCH(cudaStreamCreateWithFlags, (cudaStream_t * s, unsigned flags), (s, flags))
WATCH(cudaStreamCreateWithPriority, (cudaStream_t * s, unsigned flags, int priority), (s, flags, priority))
WATCH(cudaStreamSynchronize, (cudaStream_t s), (s))
WATCH(cudaStreamWaitEvent, (cudaStream_t s, cudaEvent_t event, unsigned flags), (s, event, flags))
WATCH(cudaDeviceSynchronize, (), ())
WATCH(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags), (event, flags))
WATCH(cudaEventRecord, (cudaEvent_t event, cudaStream_t s), (event, s))
WATCH(cudaGraphInstantiateWithFlags, (cudaGraphExec_t * e, cudaGraph_t g, unsigned long long flags),
      (e, g, flags))
WATCH(cudaStreamDestroy, (cudaStream_t s), (s))
WATCH(cudaEventDestroy, (cudaEvent_t event), (event))
WATCH(cudaGraphDestroy, (cudaGraph_t g), (g))
WATCH(cudaGraphExecDestroy, (cudaGraphExec_t executable), (executable))
WATCH(cudaStreamIsCapturing, (cudaStream_t s, cudaStreamCaptureStatus* status), (s, status))
WATCH(cudaThreadExchangeStreamCaptureMode, (cudaStreamCaptureMode * mode), (mode))
WATCH(cudaPointerGetAttributes, (cudaPointerAttributes * attributes, const void* p), (attributes, p))
WATCH(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t s), (executable, s))
