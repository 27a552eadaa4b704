#pragma once

// Streams, events, graphs and kernels need device memory too, and a pool may have cached all of it.

#include <gantry/context/error.hpp>

namespace gantry::detail {

/// While it lives, `reclaim` calls its function, which gives back the memory that is cached on a device.
class reclaimer_t {
 public:
  using function_t = void (*)(int device) noexcept;

  explicit reclaimer_t(function_t function) noexcept;
  reclaimer_t(const reclaimer_t&) = delete;
  reclaimer_t& operator=(const reclaimer_t&) = delete;
  ~reclaimer_t();

 private:
  function_t function_;
};

/// On the current device. It may wait for work on freed memory.
void reclaim();

/// Makes a call, and if the device's memory was too full for it, reclaims and makes it once more.
template <class Call>
auto with_room(Call call) {
  try {
    return call();
  } catch (const cuda_error_t& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
  } catch (const out_of_memory_t&) {  // NOLINT(bugprone-empty-catch)
  }
  reclaim();
  return call();
}

}  // namespace gantry::detail
