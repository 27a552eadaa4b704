#include <gantry/c.h>

#include <new>
#include <stdexcept>
#include <string>

#include "process_pool.hpp"

namespace {

using gantry::detail::process_pool;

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

}  // namespace

const char* gantry_last_error() { return last_error.c_str(); }

gantry_status_t gantry_alloc(void** block, size_t bytes, int device, void* stream) {
  return status_of([&] {
    require(block != nullptr, "gantry: gantry_alloc has nowhere to put the block");
    *block = nullptr;
    *block = process_pool(device).alloc(bytes, static_cast<cudaStream_t>(stream));
  });
}

gantry_status_t gantry_free(void* block) {
  return status_of([&] {
    require(block == nullptr || (process_pool() != nullptr && process_pool()->free(block)),
            "gantry: double free or foreign pointer in gantry_free");
  });
}

gantry_status_t gantry_record_stream(void* block, void* stream) {
  return status_of([&] {
    require(block == nullptr || (process_pool() != nullptr &&
                                 process_pool()->record_stream(block, static_cast<cudaStream_t>(stream))),
            "gantry: a stream can be recorded only for the start of a live block of the pool");
  });
}

gantry_status_t gantry_keep_stream(int device, void* stream) {
  return status_of([&] { process_pool(device).keep_stream(static_cast<cudaStream_t>(stream)); });
}

gantry_status_t gantry_trim() {
  return status_of([] {
    if (process_pool() != nullptr) process_pool()->trim();
  });
}

gantry_status_t gantry_stats(gantry_stats_t* stats) {
  return status_of([&] {
    require(stats != nullptr, "gantry: gantry_stats has nowhere to put the figures");
    gantry::allocator_stats_t found;
    if (process_pool() != nullptr) found = process_pool()->allocator().stats(gantry::memory_space_device);
    *stats = {found.live, found.reserved, found.peak_live, found.peak_reserved};
  });
}
