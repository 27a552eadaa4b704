#include <gantry/context/timing.hpp>

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/mem.hpp>

namespace gantry {

scoped_timer_t::scoped_timer_t(const char* name, context_t& context, double* total)
    : context_(context), total_(total), name_(name) {
  if (!context.is_host()) {
    const device_guard_t guard(context.device());
    cudaStream_t const stream = context.stream();
    if (total != nullptr || !is_capturing(stream)) stopwatch_.emplace().start(stream, "scoped_timer_t");
  }
  context.on_begin(call_);
  nvtxRangePushA(name);
  host_start_ = std::chrono::steady_clock::now();
}

scoped_timer_t::~scoped_timer_t() {
  context_.on_end(call_);
  try {
    if (total_ != nullptr) *total_ += elapsed();
  } catch (const std::exception&) {
    *total_ = std::numeric_limits<double>::quiet_NaN();  // The context's next call reports the fault.
  }
  nvtxRangePop();
}

double scoped_timer_t::elapsed() {
  if (context_.is_host()) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - host_start_).count();
  }
  if (!stopwatch_) throw std::logic_error("gantry: a timer that began in a graph capture cannot be read");
  const device_guard_t guard(context_.device());
  return stopwatch_->read(context_.stream(), "scoped_timer_t::elapsed");
}

timing_t summarize(std::vector<double> samples) {
  if (samples.empty()) throw std::invalid_argument("gantry: there are no samples to summarize");
  std::ranges::sort(samples);
  const auto quantile = [&](double share) {
    const double at = share * static_cast<double>(samples.size() - 1);
    const auto below = static_cast<std::size_t>(at);
    return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)], at - std::floor(at));
  };
  return {.median = quantile(0.5),
          .spread = quantile(0.75) - quantile(0.25),
          .min = samples.front(),
          .max = samples.back()};
}

timing_t measure(context_t& context, const std::function<void()>& work, const measure_options_t& options) {
  if (options.warmups < 0 || options.repeats < 1) {
    throw std::invalid_argument("gantry: measure needs at least one repeat, and no negative warm-ups");
  }
  detail::refuse_in_capture(context, "measure");
  // Twice the cache's size, since it need not evict the oldest lines first.
  const mem_t<char> junk(options.flush_l2 ? 2 * std::int64_t{context.props().l2CacheSize} : 0, context);
  for (int i = 0; i < options.warmups; ++i) work();
  std::vector<double> samples(options.repeats);
  for (double& seconds : samples) {
    set_bytes(junk.data(), 0, junk.size(), context);
    scoped_timer_t timer("gantry::measure", context);
    work();
    seconds = timer.elapsed();
  }
  return summarize(std::move(samples));
}

}  // namespace gantry
