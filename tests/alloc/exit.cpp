// Global and thread-local contexts at exit, and blocks that pass between two shared libraries that each link
// Gantry. The test passes if this prints nothing and exits with 0.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include <gantry/alloc.hpp>

using namespace gantry;

namespace {

// Made before CUDA starts, so destroyed after it has shut down.
std::unique_ptr<context_t> late;
mem_t<char> late_block;

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

void use_thread_local() {
  thread_local const auto context = make_context();
  thread_local const auto block = fill('t', 1 << 20, *context);
  require(from_mem(block).back() == 't', "a thread-local context gave wrong data");
}

template <class Function>
Function* load(const char* library, const char* name) {
  void* const module = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  require(module != nullptr, "a library did not load");
  return reinterpret_cast<Function*>(dlsym(module, name));
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 3, "usage: exit LIBRARY LIBRARY");
  late = make_context();
  late_block = fill('l', 1 << 20, *late);
  static const auto global = make_context();
  static const auto pinned = fill('g', 1 << 20, *global, memory_space_host);
  use_thread_local();
  std::thread(use_thread_local).join();

  auto* const alloc_in_first = load<void*(context_t*)>(argv[1], "library_alloc");
  auto* const free_in_second = load<void(context_t*, void*)>(argv[2], "library_free");
  free_in_second(global.get(), alloc_in_first(global.get()));
  free_in_second(nullptr, alloc_in_first(nullptr));  // Each with a context of its own.
  global->alloc(1000, memory_space_device);          // A leak is no reason to speak either.
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::puts(error.what());
  return EXIT_FAILURE;
}
