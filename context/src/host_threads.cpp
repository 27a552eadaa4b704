#include <gantry/context/detail/host_threads.hpp>

#include <algorithm>
#include <atomic>

#ifdef _OPENMP
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#endif

namespace gantry::detail {

#ifdef _OPENMP
namespace {

/// A child of `fork` has none of its parent's threads, and GNU OpenMP would wait for them for ever.
bool is_forked = false;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

/// OpenMP's idle threads run its code, so it must stay when the plug-in that brought it is unloaded.
bool pin_openmp() noexcept {
  Dl_info library{};
  return dladdr(reinterpret_cast<void*>(&omp_get_max_threads), &library) != 0 &&
         dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr;
}

}  // namespace

int host_workers() noexcept {
  [[maybe_unused]] static const bool pinned = pin_openmp();
  return is_forked ? 1 : omp_get_max_threads();
}
#else
int host_workers() noexcept { return 1; }
#endif

void for_each_chunk(std::int64_t chunks, const std::function<void(std::int64_t, int)>& work) noexcept {
  std::atomic<std::int64_t> next_chunk = 0;
  std::atomic<int> next_worker = 0;
#ifdef _OPENMP
#pragma omp parallel num_threads(static_cast<int>(std::clamp<std::int64_t>(chunks, 1, host_workers())))
#endif
  {
    const int worker = next_worker++;
    for (std::int64_t chunk = next_chunk++; chunk < chunks; chunk = next_chunk++) work(chunk, worker);
  }
}

}  // namespace gantry::detail
