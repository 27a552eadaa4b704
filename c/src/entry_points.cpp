#include <gantry/c.h>

#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include <gantry/alloc/allocator.hpp>
#include <gantry/context/device.hpp>

#include "framework_pools.hpp"

namespace {

using gantry::detail::client_t;
using gantry::detail::process_pools;

thread_local std::string last_error;

gantry_status_t status_of(auto call) noexcept {
  const auto failure = [](gantry_status_t status, const std::exception& error) {
    last_error = error.what();
    return status;
  };
  try {
    call();
    return gantry_success;
  } catch (const std::bad_alloc& error) {
    return failure(gantry_out_of_memory, error);
  } catch (const std::logic_error& error) {
    return failure(gantry_refused, error);
  } catch (const std::exception& error) {
    return failure(gantry_failed, error);
  }
}

void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

/// Asking CUDA about an ordinal is left to the pool's first use.
int ordinal(int device) { return device < 0 ? gantry::resolve_device(device) : device; }

void sum_stats(const std::vector<int>& devices, gantry_stats_t* sums) {
  require(sums != nullptr, "gantry: there is nowhere to put the figures");
  *sums = {};
  for (const int device : devices) {
    const gantry::allocator_stats_t stats = process_pools().stats(device);
    sums->live += stats.live;
    sums->reserved += stats.reserved;
    sums->peak_live += stats.peak_live;
    sums->peak_reserved += stats.peak_reserved;
  }
}

}  // namespace

const char* gantry_last_error() { return last_error.c_str(); }

gantry_status_t gantry_alloc(void** block, size_t bytes, int device, void* stream) {
  return status_of([&] {
    require(block != nullptr, "gantry: gantry_alloc has nowhere to put the block");
    *block = nullptr;
    *block = process_pools().alloc(bytes, {ordinal(device), static_cast<cudaStream_t>(stream)}, client_t::c);
  });
}

gantry_status_t gantry_free(void* block) {
  return status_of([&] { process_pools().free(block, client_t::c); });
}

gantry_status_t gantry_record_stream(void* block, void* stream) {
  return status_of([&] {
    require(block == nullptr || process_pools().record_stream(block, static_cast<cudaStream_t>(stream)),
            "gantry: a stream can be recorded only for the start of a live block of the pool");
  });
}

gantry_status_t gantry_keep_stream(int device, void* stream) {
  return status_of([&] { process_pools().keep({ordinal(device), static_cast<cudaStream_t>(stream)}); });
}

void* gantry_announce_capture() {
  return new std::shared_ptr(gantry::detail::framework_pools_t::announce_capture());
}

void gantry_end_announcement(void* announcement) { delete static_cast<std::shared_ptr<void>*>(announcement); }

gantry_status_t gantry_trim() {
  return status_of([] { process_pools().trim(); });
}

gantry_status_t gantry_stats(gantry_stats_t* stats) {
  return status_of([&] { sum_stats(process_pools().devices(), stats); });
}

gantry_status_t gantry_device_stats(int device, gantry_stats_t* stats) {
  return status_of([&] { sum_stats({ordinal(device)}, stats); });
}
