#include "support/measure.hpp"

#include <algorithm>
#include <vector>

#include <gantry/context.hpp>

#include "support/table.hpp"

namespace gantry::bench {
namespace {

constexpr int fewest_samples = 3;

/// How many times, from `fewest` to `most`, work of `each` seconds fits into `seconds`.
int fitting(double seconds, double each, int fewest, int most) {
  return static_cast<int>(std::clamp<double>(seconds / std::max(each, 1e-9), fewest, std::max(fewest, most)));
}

}  // namespace

void synchronize(cudaStream_t stream) { check(cudaStreamSynchronize(stream), "cudaStreamSynchronize"); }

double sampled(const std::function<double()>& sample, const effort_t& effort) {
  sample();
  std::vector<double> values;
  const double first = wall_seconds([&] { values.push_back(sample()); });
  const int samples = fitting(effort.seconds, first, fewest_samples, effort.samples);
  for (int i = 1; i < samples; ++i) values.push_back(sample());
  return summarize(values).median;
}

double batched(const std::function<void(int)>& batch, const effort_t& effort) {
  batch(1);  // The first call may load a kernel or grow a pool.
  constexpr int probe_calls = 4;
  const double each = wall_seconds([&] { batch(probe_calls); }) / probe_calls;
  const int calls = fitting(effort.seconds / (fewest_samples + 1), each, 1, effort.calls);
  return sampled([&] { return wall_seconds([&] { batch(calls); }) / calls; }, effort);
}

double device_time(cudaStream_t stream, const std::function<void()>& call, const effort_t& effort,
                   const std::function<void()>& prepare) {
  struct span_t {
    detail::unique_event_t start = detail::make_event(cudaEventDefault);
    detail::unique_event_t stop = detail::make_event(cudaEventDefault);
  };
  const auto run = [&](int samples) {
    const std::vector<span_t> spans(samples);
    for (const span_t& span : spans) {
      if (prepare) prepare();
      check(cudaEventRecord(span.start.get(), stream), "cudaEventRecord");
      call();
      check(cudaEventRecord(span.stop.get(), stream), "cudaEventRecord");
    }
    synchronize(stream);
    std::vector<double> values;
    for (const span_t& span : spans) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, span.start.get(), span.stop.get()), "cudaEventElapsedTime");
      values.push_back(milliseconds / 1e3);
    }
    return summarize(values).median;
  };
  run(1);
  const double each = wall_seconds([&] { run(1); });
  return run(fitting(effort.seconds, each, fewest_samples, effort.samples));
}

double copy_rate() {
  static const double rate = [] {
    standard_context_t context;
    const auto bytes =
        static_cast<std::int64_t>(std::min(std::size_t{1} << 30, context.props().totalGlobalMem / 8));
    const auto source = fill('x', bytes, context);
    const mem_t<char> destination(bytes, context);
    const auto call = [&] { copy(destination.data(), source.data(), bytes, context); };
    const double measured = 2.0 * static_cast<double>(bytes) / device_time(context.stream(), call);
    print_copy_rate(measured);
    return measured;
  }();
  return rate;
}

}  // namespace gantry::bench
