#include <gantry/context/profiling_context.hpp>

#include <algorithm>
#include <chrono>
#include <limits>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <ranges>
#include <thread>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/handles.hpp>
#include <gantry/context/device_info.hpp>

namespace gantry {
namespace {

using host_clock_t = std::chrono::steady_clock;
using detail::succeeded;

/// One call, from its start until its time is known. Its events then serve another.
struct span_t {
  const call_t* call = nullptr;
  profile_row_t* row = nullptr;
  std::thread::id thread;
  std::size_t scratch_bytes = 0;
  host_clock_t::time_point host_start;
  detail::unique_event_t start;
  detail::unique_event_t stop;
};

std::string row_name(const call_t& call) {
  return call.kernel.empty() ? std::string(call.name)
                             : std::string(call.name) + ' ' + std::string(call.kernel);
}

}  // namespace

struct profiling_context_t::state_t {
  /// Books the times that are known, or with `waits` all of them.
  void collect(bool waits) {
    const detail::relaxed_capture_t relaxed;
    for (auto next = queued.begin(); next != queued.end();) {
      const auto span = next++;
      const cudaError_t code =
          waits ? cudaEventSynchronize(span->stop.get()) : cudaEventQuery(span->stop.get());
      if (code == cudaErrorNotReady) continue;
      float milliseconds =
          std::numeric_limits<float>::quiet_NaN();  // The context's next wait reports a fault.
      if (succeeded(code))
        succeeded(cudaEventElapsedTime(&milliseconds, span->start.get(), span->stop.get()));
      span->row->seconds += milliseconds / 1e3;
      spare.splice(spare.end(), queued, span);
    }
    // CUDA bounds the work that a host can queue, and so this too. Doubling keeps a call's cost constant.
    collect_at = 2 * queued.size() + 64;
  }

  std::mutex mutex;
  std::map<std::string, profile_row_t> rows;
  std::list<span_t> open;
  std::list<span_t> queued;
  std::list<span_t> spare;
  std::size_t collect_at = 0;
};

std::shared_ptr<profiling_context_t::state_t> profiling_context_t::make_state() {
  return std::make_shared<state_t>();
}

profiling_context_t::~profiling_context_t() = default;

void* profiling_context_t::alloc(std::size_t bytes, memory_space_t space) {
  void* const block = forwarding_context_t::alloc(bytes, space);
  const std::scoped_lock lock(state_->mutex);
  auto innermost_first = state_->open | std::views::reverse;
  const auto span = std::ranges::find(innermost_first, std::this_thread::get_id(), &span_t::thread);
  if (span != innermost_first.end()) span->scratch_bytes += bytes;
  return block;
}

void profiling_context_t::on_begin(const call_t& call) {
  forwarding_context_t::on_begin(call);
  try {
    if (is_capturing(*this)) return;
    std::optional<device_guard_t> guard;
    if (!is_host()) guard.emplace(device());
    const std::scoped_lock lock(state_->mutex);
    if (!is_host() && state_->queued.size() >= state_->collect_at) state_->collect(false);
    if (state_->spare.empty()) state_->spare.emplace_back();
    span_t& span = state_->spare.front();
    span.call = &call;
    span.row = &state_->rows[row_name(call)];
    span.thread = std::this_thread::get_id();
    span.scratch_bytes = 0;
    span.host_start = host_clock_t::now();
    if (!is_host()) {
      if (!span.start) span.start = detail::make_event(cudaEventDefault);
      if (!span.stop) span.stop = detail::make_event(cudaEventDefault);
      check(cudaEventRecord(span.start.get(), stream()), "cudaEventRecord");
    }
    state_->open.splice(state_->open.end(), state_->spare, state_->spare.begin());
  } catch (...) {
    forwarding_context_t::on_end(call);
    throw;
  }
}

void profiling_context_t::on_end(const call_t& call) noexcept {
  std::unique_lock lock(state_->mutex);
  if (const auto span = std::ranges::find(state_->open, &call, &span_t::call); span != state_->open.end()) {
    profile_row_t& row = *span->row;
    ++row.calls;
    row.bytes += call.bytes;
    row.scratch_bytes = std::max(row.scratch_bytes, span->scratch_bytes);
    bool is_queued = false;
    try {
      if (is_host()) {
        row.seconds += std::chrono::duration<double>(host_clock_t::now() - span->host_start).count();
      } else {
        const device_guard_t guard(device());
        is_queued = !is_capturing(stream());
        if (is_queued) check(cudaEventRecord(span->stop.get(), stream()), "cudaEventRecord");
      }
    } catch (const std::exception&) {
      is_queued = false;
      row.seconds = std::numeric_limits<double>::quiet_NaN();
    }
    auto& later = is_queued ? state_->queued : state_->spare;
    later.splice(later.end(), state_->open, span);
  }
  lock.unlock();
  forwarding_context_t::on_end(call);
}

profile_t profiling_context_t::report() {
  profile_t profile;
  const std::scoped_lock lock(state_->mutex);
  if (!is_host()) {
    const device_guard_t guard(device());
    state_->collect(true);
    profile.peak_bandwidth = device_info(device()).peak_bandwidth;
  }
  for (const auto& [name, row] : state_->rows) {
    if (row.calls > 0) profile.rows.emplace_back(row).name = name;
  }
  std::ranges::stable_sort(profile.rows, std::greater{}, &profile_row_t::seconds);
  return profile;
}

void profiling_context_t::reset() {
  const std::scoped_lock lock(state_->mutex);
  state_->spare.splice(state_->spare.end(), state_->queued);
  for (auto& [name, row] : state_->rows) row = {};  // A call that is under way keeps its row.
}

}  // namespace gantry
