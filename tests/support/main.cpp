// Usage: PROGRAM [Boost.Test arguments] [-- host|gpu]. The default target is the GPU where there is one.

#include <boost/test/tree/traverse.hpp>
#include <boost/test/tree/visitor.hpp>

#include <cstdio>
#include <string_view>

#include <gantry/context/device.hpp>

#include "support/test.hpp"

namespace {

namespace utf = boost::unit_test;

bool gpu_run = false;

struct drop_other_target_t : utf::test_tree_visitor {
  bool visit(const utf::test_unit& unit) override {
    if (unit.has_label(gpu_run ? "host" : "gpu")) dropped.push_back(&unit);
    return true;
  }
  std::vector<const utf::test_unit*> dropped;
};

bool init() {
  utf::framework::finalize_setup_phase();  // Applies the labels.
  drop_other_target_t visitor;
  utf::traverse_test_tree(utf::framework::master_test_suite(), visitor, true);
  for (const utf::test_unit* unit : visitor.dropped) {
    utf::framework::get<utf::test_suite>(unit->p_parent_id).remove(unit->p_id);
  }
  return true;
}

}  // namespace

bool gantry::test::on_gpu() { return gpu_run; }

int main(int argc, char** argv) try {
  constexpr int skipped = 77;
  const std::string_view target = argv[argc - 1];
  const bool has_gpu = target != "host" && gantry::device_count() > 0;
  if (target == "gpu" && !has_gpu) {
    std::puts("skipped: there is no GPU");
    return skipped;
  }
  gpu_run = has_gpu;
  return utf::unit_test_main(init, argc, argv);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
