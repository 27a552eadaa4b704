// What PyTorch's pluggable allocator calls. The names are C's so that ctypes finds them, but the types are
// PyTorch's C++ ones, and an exception is how an error reaches Python.

#include <stdexcept>
#include <string>

#include <gantry/context/error.hpp>
#include <gantry/context/misuse.hpp>

#include "process_pool.hpp"

using gantry::detail::framework_pool_t;
using gantry::detail::process_pool;

extern "C" {

void* gantry_torch_alloc(std::size_t bytes, int device, cudaStream_t stream) try {
  return process_pool(device).alloc(bytes, stream);
} catch (const gantry::out_of_memory_t& error) {
  // Libraries that retry with a smaller batch look for these words in a RuntimeError.
  throw std::runtime_error("CUDA out of memory. " + std::string(error.what()));
}

/// It runs in a tensor's destructor, so it may not throw.
void gantry_torch_free(void* block, std::size_t /*bytes*/, int device, cudaStream_t /*stream*/) noexcept try {
  if (!process_pool(device).free(block)) gantry::report_misuse("PyTorch freed a block that is not live");
} catch (const std::exception& error) {
  gantry::report_misuse(error.what());
}

/// PyTorch also calls this for tensors over other libraries' memory, which its own allocator ignores too.
void gantry_torch_record_stream(void* block, cudaStream_t stream) {
  if (process_pool() != nullptr) process_pool()->record_stream(block, stream);
}

void gantry_torch_begin_capture(int device, framework_pool_t::graph_pool_id_t id,
                                framework_pool_t::stream_filter_t filter) {
  process_pool(device).begin_capture(id, std::move(filter));
}

void gantry_torch_end_capture(int device, framework_pool_t::graph_pool_id_t id) {
  process_pool(device).end_capture(id);
}

void gantry_torch_release_graph(int device, framework_pool_t::graph_pool_id_t id) {
  process_pool(device).release_graph(id);
}

void gantry_torch_empty_cache() {
  if (process_pool() != nullptr) process_pool()->trim();
}

void gantry_torch_set_memory_fraction(double /*fraction*/, int /*device*/) {
  throw std::runtime_error("gantry: set_per_process_memory_fraction cannot cap a pool that others share");
}

}  // extern "C"
