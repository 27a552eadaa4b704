// A host context's threads, across fork and dlclose. This program does not itself link OpenMP.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include <boost/test/unit_test.hpp>

namespace {

constexpr int count = 300'000;

struct plugin_t {
  void* library = dlopen(GANTRY_HOST_PLUGIN, RTLD_NOW);

  int sum_of_ones() const { return reinterpret_cast<int (*)(int)>(dlsym(library, "sum_of_ones"))(count); }
};

/// Whether `work` returns true in a child process, which neither crashes nor hangs.
bool holds_in_a_child(const auto& work) {
  const pid_t child = fork();
  if (child == 0) {
    for (const int number : {SIGALRM, SIGSEGV}) static_cast<void>(std::signal(number, SIG_DFL));
    alarm(20);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_plug_in_that_used_threads_unloads) {
  BOOST_TEST(holds_in_a_child([] {
    for (int round = 0; round < 5; ++round) {
      const plugin_t plugin;
      if (plugin.library == nullptr || plugin.sum_of_ones() != count || dlclose(plugin.library) != 0)
        return false;
      if (dlopen(GANTRY_HOST_PLUGIN, RTLD_NOW | RTLD_NOLOAD) != nullptr) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return true;
  }));
}

BOOST_AUTO_TEST_CASE(a_child_of_fork_works_on) {
  const plugin_t plugin;
  BOOST_TEST_REQUIRE(plugin.library != nullptr);
  BOOST_TEST(plugin.sum_of_ones() == count);
  BOOST_TEST(holds_in_a_child([&] { return plugin.sum_of_ones() == count; }));
  BOOST_TEST(plugin.sum_of_ones() == count);
}
