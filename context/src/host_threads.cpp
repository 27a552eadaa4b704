#include <gantry/context/detail/host_threads.hpp>

#include <algorithm>
#include <atomic>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace gantry::detail {

int host_workers() noexcept {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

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
