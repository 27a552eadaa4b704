#include <gantry/context/detail/preload.hpp>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/detail/immortal.hpp>

namespace gantry::detail {

struct kernel_list_t {  // NOLINT(misc-use-internal-linkage): see `immortal`.
  struct entry_t {
    const void* kernel;
    kernel_lookup_t lookup;
    std::set<CUfunction> functions;  // One for each driver context that has loaded it.
  };
  std::mutex mutex;
  unsigned long long listed = 0;
  std::map<unsigned long long, entry_t> by_serial;
  std::set<CUfunction> functions;
  std::map<unsigned long long, unsigned long long> loaded_by_context;  // Those below this serial.
};

listed_kernel_t::listed_kernel_t(const void* kernel, kernel_lookup_t lookup) noexcept {
  auto& list = immortal<kernel_list_t>();
  const std::scoped_lock lock(list.mutex);
  serial_ = list.listed++;
  list.by_serial[serial_] = {.kernel = kernel, .lookup = lookup, .functions = {}};
}

listed_kernel_t::~listed_kernel_t() {
  auto& list = immortal<kernel_list_t>();
  const std::scoped_lock lock(list.mutex);
  for (CUfunction const function : list.by_serial[serial_].functions) list.functions.erase(function);
  list.by_serial.erase(serial_);
}

void load_listed_kernels() {
  auto& list = immortal<kernel_list_t>();
  const unsigned long long context = driver_context_id();
  const std::scoped_lock lock(list.mutex);
  unsigned long long& loaded = list.loaded_by_context[context];
  for (auto next = list.by_serial.lower_bound(loaded); next != list.by_serial.end(); ++next) {
    // A kernel that was not built for this card is reported if it is ever launched.
    cudaKernel_t handle = nullptr;
    CUfunction function = nullptr;
    if (!succeeded(next->second.lookup(&handle, next->second.kernel)) ||
        GANTRY_DRIVER(cuKernelGetFunction)(&function, handle) != CUDA_SUCCESS) {
      continue;
    }
    next->second.functions.insert(function);
    list.functions.insert(function);
  }
  loaded = list.listed;
}

bool follows_listed_kernel(cudaStream_t stream) {
  if (!is_capturing(stream)) return false;
  const auto last = capture_point(stream).last;
  auto& list = immortal<kernel_list_t>();
  const std::scoped_lock lock(list.mutex);
  return !last.empty() && std::ranges::all_of(last, [&](cudaGraphNode_t node) {
    CUDA_KERNEL_NODE_PARAMS launch{};
    return GANTRY_DRIVER(cuGraphKernelNodeGetParams)(node, &launch) == CUDA_SUCCESS &&
           list.functions.contains(launch.func);
  });
}

}  // namespace gantry::detail
