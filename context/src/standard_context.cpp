#include <gantry/context/standard_context.hpp>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/block_registry.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/detail/preload.hpp>
#include <gantry/context/detail/runtime_memory.hpp>
#include <gantry/context/detail/stream_kind.hpp>
#include <gantry/context/error.hpp>

namespace gantry {
namespace {

/// Blocks that were freed at a moment when CUDA could not be called. The next call that may wait frees them.
class orphans_t {
 public:
  void add(void* block, memory_space_t space) {
    const std::scoped_lock lock(mutex_);
    blocks_.emplace_back(block, space);
  }

  /// They stay while a blocking stream is capturing, since cudaFree waits for the device.
  void free_all(int device) noexcept {
    std::unique_lock lock(mutex_);
    try {
      if (blocks_.empty()) return;
      const device_guard_t guard(device);
      if (detail::legacy_is_barred()) return;
    } catch (const cuda_error_t&) {
      return;  // The device has failed or the process is ending.
    }
    const auto blocks = std::exchange(blocks_, {});
    lock.unlock();
    for (const auto& [block, space] : blocks) detail::runtime_free(block, space);
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<void*, memory_space_t>> blocks_;
};

orphans_t& orphans() { return detail::immortal<orphans_t>(); }

void lower(int& limit, int cap, const char* name) {
  if (cap < 0) throw std::invalid_argument("gantry: the option " + std::string(name) + " is negative");
  if (cap > 0) limit = std::min(limit, cap);
}

cudaDeviceProp capped(cudaDeviceProp props, const context_options_t& options) {
  lower(props.maxThreadsPerBlock, options.max_threads_per_block, "max_threads_per_block");
  for (int& limit : props.maxThreadsDim) limit = std::min(limit, props.maxThreadsPerBlock);
  for (int& limit : props.maxGridSize) lower(limit, options.max_blocks, "max_blocks");
  lower(props.multiProcessorCount, options.max_sms, "max_sms");
  return props;
}

detail::unique_stream_t make_own_stream(const context_options_t& options) {
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
  detail::stream_kind_t kind{.green = options.partition.native()};
  if (options.priority != priority_t::normal)
    kind.priority = options.priority == priority_t::high ? (greatest - 1) / 2 : greatest;
  return kind.make_stream(options.non_blocking ? cudaStreamNonBlocking : cudaStreamDefault);
}

}  // namespace

int detail::device_of(const context_options_t& options) {
  if (!options.partition) return resolve_device(options.device);
  if (options.device == current_device || options.device == options.partition.device())
    return options.partition.device();
  throw std::invalid_argument("gantry: the context is for device " + std::to_string(options.device) +
                              ", but its partition is on device " +
                              std::to_string(options.partition.device()));
}

standard_context_t::standard_context_t(const context_options_t& options)
    : device_(detail::device_of(options)), props_(capped(device_props(device_), options)) {
  const device_guard_t guard(device_);
  const detail::relaxed_capture_t relaxed;
  if (!options.stream) {
    owned_stream_ = make_own_stream(options);
    stream_ = owned_stream_.get();
  } else if (options.priority != priority_t::normal || options.non_blocking || options.partition) {
    throw std::invalid_argument(
        "gantry: priority, non_blocking and partition shape a stream that the context makes; a borrowed one "
        "keeps its own");
  } else {
    stream_ = detail::is_legacy(*options.stream) ? cudaStreamLegacy : *options.stream;
  }

  partition_sms_ = detail::stream_kind_t::of(stream_).partition_sms();
  const int reached = partition_sms_ > 0 ? partition_sms_ : device_props(device_).multiProcessorCount;
  props_.multiProcessorCount = std::min(props_.multiProcessorCount, reached);
  // The hardware spreads thread blocks over all the SMs in reach, so only this keeps the others free.
  if (props_.multiProcessorCount < reached) max_blocks_ = props_.multiProcessorCount;

  event_ = detail::make_event(cudaEventDisableTiming);
  stopwatch_ = std::make_unique<detail::stopwatch_t>();
  detail::load_listed_kernels();
  context_t::workspace()->prepare(device_, stream_);
}

standard_context_t::~standard_context_t() { orphans().free_all(device_); }

limits_t standard_context_t::limits() const {
  limits_t limits = context_t::limits();
  limits.max_blocks = std::min(limits.max_blocks, max_blocks_);
  limits.partition_sms = partition_sms_;
  return limits;
}

void* standard_context_t::alloc(std::size_t bytes, memory_space_t space) {
  if (bytes == 0) return nullptr;
  const device_guard_t guard(device_);
  auto& blocks = detail::immortal<detail::standard_blocks_t>();
  if (!is_capturing(stream())) orphans().free_all(device_);
  void* const block = detail::with_room([&] {
    if (void* const got = detail::runtime_alloc(bytes, space)) return got;
    const std::size_t live = blocks.live_bytes(space);
    throw out_of_memory_t(
        space,
        {.requested = bytes, .live = live, .reserved = live, .device_free = detail::device_free_bytes()});
  });
  blocks.add(block, bytes, space);
  detail::detour_t::note_alloc(stream(), block, bytes);
  return block;
}

void standard_context_t::free(void* block, memory_space_t space) {
  if (block == nullptr || !detail::immortal<detail::standard_blocks_t>().remove(block, space)) return;
  try {
    const device_guard_t guard(device_);
    cudaStream_t const queue = stream();
    detail::detour_t::note_free(queue, block);
    if (!is_foreign_thread(queue) && is_capturing(queue)) {
      detail::on_graph_release(queue, [block, space] { orphans().add(block, space); });
      return;
    }
    if (detail::is_legacy(queue) && detail::legacy_is_barred()) {
      orphans().add(block, space);
      return;
    }
    // cudaFree waits in practice, but does not promise to.
    const detail::relaxed_capture_t relaxed;
    detail::succeeded(is_foreign_thread(queue) ? cudaDeviceSynchronize() : cudaStreamSynchronize(queue));
    detail::runtime_free(block, space);
  } catch (const cuda_error_t&) {
    orphans().add(block, space);  // The capture or the device has failed, so no graph will use the block.
  }
}

void standard_context_t::synchronize() {
  const device_guard_t guard(device_);
  cudaStream_t const queue = stream();
  detail::refuse_in_capture(queue, "synchronize");
  const detail::relaxed_capture_t relaxed;
  if (detail::is_legacy(queue)) {
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  } else {
    check(cudaStreamSynchronize(queue), "cudaStreamSynchronize");
  }
  orphans().free_all(device_);
}

void standard_context_t::timer_begin() {
  const device_guard_t guard(device_);
  stopwatch_->start(stream(), "timer_begin");
  timing_ = true;
}

double standard_context_t::timer_end() {
  if (!timing_) throw std::logic_error("gantry: timer_end was called without timer_begin");
  const device_guard_t guard(device_);
  const double seconds = stopwatch_->read(stream(), "timer_end");
  timing_ = false;
  return seconds;
}

}  // namespace gantry
