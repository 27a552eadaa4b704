#include <gantry/context/device.hpp>

#include <map>
#include <mutex>
#include <string>

#include <gantry/context/detail/driver.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/error.hpp>

namespace gantry {
namespace {

struct props_cache_t {
  std::mutex mutex;
  std::map<int, cudaDeviceProp> by_ordinal;
};

int get_device() {
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "cudaGetDevice");
  return ordinal;
}

bool is_open(int ordinal) {
  unsigned flags = 0;
  int active = 0;
  return GANTRY_DRIVER(cuDevicePrimaryCtxGetState)(ordinal, &flags, &active) == CUDA_SUCCESS && active != 0;
}

}  // namespace

int device_count() {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (detail::succeeded(code)) return count;
  if (code == cudaErrorNoDevice || code == cudaErrorInsufficientDriver || code == cudaErrorStubLibrary)
    return 0;
  throw cuda_error_t(code, "cudaGetDeviceCount");
}

int resolve_device(int ordinal) {
  if (ordinal == current_device) return get_device();
  int count = 0;
  check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  if (ordinal < 0 || ordinal >= count) {
    throw cuda_error_t(cudaErrorInvalidDevice, "resolve_device",
                       "there is no device " + std::to_string(ordinal) + "; the ordinals are 0 to " +
                           std::to_string(count - 1));
  }
  return ordinal;
}

const cudaDeviceProp& device_props(int ordinal) {
  ordinal = resolve_device(ordinal);
  auto& cache = detail::immortal<props_cache_t>();
  const std::scoped_lock lock(cache.mutex);
  if (const auto found = cache.by_ordinal.find(ordinal); found != cache.by_ordinal.end())
    return found->second;
  cudaDeviceProp props{};
  check(cudaGetDeviceProperties(&props, ordinal), "cudaGetDeviceProperties");
  return cache.by_ordinal[ordinal] = props;
}

device_guard_t::device_guard_t(int ordinal) {
  const int current = get_device();
  // A new thread reports device 0 before it is bound to it, and driver calls need the binding.
  CUcontext bound = nullptr;
  GANTRY_DRIVER(cuCtxGetCurrent)(&bound);
  if (current == ordinal && bound != nullptr) return;
  check(cudaSetDevice(ordinal), "cudaSetDevice");
  if (current != ordinal) previous_ = current;
  was_bound_ = bound != nullptr;
}

device_guard_t::~device_guard_t() {
  if (previous_ == current_device) return;
  try {
    // A new thread is on device 0 only by default, and cudaSetDevice would take half a gigabyte there.
    if (was_bound_ || is_open(previous_)) {
      detail::succeeded(cudaSetDevice(previous_));
    } else {
      GANTRY_DRIVER(cuCtxSetCurrent)(nullptr);
    }
  } catch (const cuda_error_t&) {
    return;  // The process is ending.
  }
}

}  // namespace gantry
