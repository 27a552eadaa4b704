#include <dlfcn.h>

#include <filesystem>

#include <gantry/context.hpp>

#include "support/test.hpp"

using namespace gantry;

// The loader tends to put each library where the last one was, and with it the kernel.
BOOST_AUTO_TEST_CASE(an_unloaded_librarys_kernel_is_forgotten) {
  standard_context_t context;
  const auto out = fill(0, 1, context);
  for (const int value : {1, 2, 1, 2}) {
    const auto path = std::filesystem::canonical("/proc/self/exe")
                          .replace_filename("libtest_plugin_" + std::to_string(value) + ".so");
    void* const library = dlopen(path.c_str(), RTLD_NOW);
    BOOST_TEST_REQUIRE(library != nullptr, dlerror());  // NOLINT(concurrency-mt-unsafe)
    BOOST_TEST_MESSAGE("run_plugin is at " << dlsym(library, "run_plugin"));
    reinterpret_cast<void (*)(int*, context_t&)>(dlsym(library, "run_plugin"))(out.data(), context);
    BOOST_TEST(from_mem(out)[0] == value);
    BOOST_TEST(dlclose(library) == 0);
    BOOST_TEST(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr);
  }
}
