#include <gantry/context/detail/driver.hpp>

namespace gantry::detail {

void* driver_entry_point(const char* name) {
  constexpr unsigned api_version = 12040;
  void* entry = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &entry, api_version, cudaEnableLegacyStream, nullptr), name);
  if (entry == nullptr) throw cuda_error_t(cudaErrorCallRequiresNewerDriver, name);
  return entry;
}

}  // namespace gantry::detail
