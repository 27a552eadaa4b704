// CMakeLists.txt gives the linker a --wrap for each line here that starts with WRAP or WATCH.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <string_view>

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
  return __real_cudaSetDevice(0);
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
  const cudaError_t code = __real_cudaGetDriverEntryPointByVersion(name, entry, version, flags, status);
  if (std::string_view(name) == "cuLaunchKernelEx") {
    real_launch = reinterpret_cast<decltype(real_launch)>(*entry);
    *entry = reinterpret_cast<void*>(watched_launch);
  }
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
WATCH(cudaStreamSynchronize, (cudaStream_t s), (s))
WATCH(cudaStreamWaitEvent, (cudaStream_t s, cudaEvent_t event, unsigned flags), (s, event, flags))
WATCH(cudaDeviceSynchronize, (), ())
WATCH(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags), (event, flags))
WATCH(cudaEventRecord, (cudaEvent_t event, cudaStream_t s), (event, s))
WATCH(cudaGraphInstantiateWithFlags, (cudaGraphExec_t * e, cudaGraph_t g, unsigned long long flags),
      (e, g, flags))
WATCH(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t s), (executable, s))
