// Runs each case as one Google Benchmark, which gives it --benchmark_filter, --benchmark_list_tests and
// --benchmark_out. In the JSON a case's time is Gantry's best, and its counters hold the rest, in seconds.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <cstdlib>
#include <exception>
#include <utility>

#include <gantry/context/device.hpp>

#include "support/bench.hpp"
#include "support/table.hpp"

namespace gantry::bench {
namespace {

int failed = 0;
int skipped = 0;

std::vector<void (*)()>& registrars() {
  static std::vector<void (*)()> functions;
  return functions;
}

std::string card_name() { return device_count() > 0 ? device_props(current_device).name : "no GPU"; }

void add_counters(benchmark::State& state, const comparison_t& comparison) {
  const std::string prefix = comparison.name.empty() ? "" : comparison.name + ":";
  for (const entry_t& entry : comparison.entries) {
    state.counters[prefix + (entry.ours ? "ours:" : "peer:") + entry.name] = entry.value;
  }
  const entry_t* const ours = comparison.best(true);
  const entry_t* const peer = comparison.best(false);
  if (ours != nullptr && peer != nullptr) state.counters[prefix + "ratio"] = peer->value / ours->value;
}

void run_case(benchmark::State& state, const std::string& name, const std::function<void(case_t&)>& body) {
  while (state.KeepRunning()) {
    case_t result;
    body(result);
    print_case(name, result);
    add_counters(state, result.times());
    for (const comparison_t& figure : result.figures()) add_counters(state, figure);
    if (result.floor_seconds() > 0) {
      state.counters["floor"] = result.floor_seconds();
      state.counters["copy_rate"] = copy_rate();
    }
    if (const entry_t* const best = result.times().best(true)) state.SetIterationTime(best->value);
  }
}

/// The cases print their own rows.
struct table_reporter_t : benchmark::BenchmarkReporter {
  bool ReportContext(const Context& /*context*/) override {
    print_header(card_name());
    return true;
  }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

}  // namespace

registrar_t::registrar_t(void (*add_cases)()) noexcept { registrars().push_back(add_cases); }

void add_case(const std::string& name, std::function<void(case_t&)> body, needs_t needs) {
  const auto run = [name, needs, body = std::move(body)](benchmark::State& state) {
    if (needs == needs_t::gpu && device_count() == 0) {
      ++skipped;
      state.SkipWithError("skipped: there is no GPU");
      return;
    }
    try {
      run_case(state, name, body);
    } catch (const std::exception& error) {
      ++failed;
      print_failure(name, error.what());
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), run)->Iterations(1)->UseManualTime();
}

}  // namespace gantry::bench

int main(int argc, char** argv) try {
  using namespace gantry::bench;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return EXIT_FAILURE;
  for (const auto add_cases : registrars()) add_cases();
  benchmark::AddCustomContext("card", card_name());
  benchmark::AddCustomContext("cccl", cccl_version());
  benchmark::AddCustomContext("cuda", std::to_string(CUDART_VERSION));

  table_reporter_t reporter;
  const std::size_t cases = benchmark::RunSpecifiedBenchmarks(&reporter);
  if (skipped > 0) fmt::print("{} skipped: there is no GPU\n", skipped);
  if (failed > 0) fmt::print("{} FAILED\n", failed);
  return cases > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::puts(error.what());
  return EXIT_FAILURE;
}
