#include <gantry/context/detail/driver.hpp>

#include <string>

namespace gantry::detail {

void* driver_entry_point(const char* name, int version) {
  void* entry = nullptr;
  const cudaError_t code =
      cudaGetDriverEntryPointByVersion(name, &entry, version, cudaEnableLegacyStream, nullptr);
  if (succeeded(code) && entry != nullptr) return entry;
  // An older driver refuses the version, or does not know the name.
  if (code != cudaSuccess && code != cudaErrorInvalidValue) throw cuda_error_t(code, name);
  throw cuda_error_t(cudaErrorCallRequiresNewerDriver, name,
                     "this needs a driver for CUDA " + std::to_string(version / 1000) + '.' +
                         std::to_string(version % 1000 / 10) + " or later");
}

unsigned long long driver_context_id() {
  CUcontext current = nullptr;
  unsigned long long id = 0;
  check_driver(GANTRY_DRIVER(cuCtxGetCurrent)(&current), "cuCtxGetCurrent");
  check_driver(GANTRY_DRIVER(cuCtxGetId)(current, &id), "cuCtxGetId");
  return id;
}

}  // namespace gantry::detail
