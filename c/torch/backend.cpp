// PyTorch's CUDA allocator, on Gantry's pools. Its interface changes with each release, so the Python package
// compiles this for the one that is installed.
//
// What a capture or a MemPool claims goes to PyTorch's own, native allocator. So graphs, their shared pools
// and their checkpoints behave exactly as they do without Gantry.

#include <c10/cuda/CUDAFunctions.h>
#include <c10/util/env.h>

#include <deque>

#include "device.hpp"
#include "forwarding_allocator.hpp"

namespace gantry::torch {
namespace {

/// The id of a wrapped stream is its handle.
bool is_pytorchs(c10::cuda::CUDAStream stream, cudaStream_t handle) {
  return stream.id() != reinterpret_cast<c10::StreamId>(handle);
}

class allocator_t final : public forwarding_allocator_t, detail::neighbour_t {
 public:
  allocator_t(CUDAAllocator& own, detail::framework_pools_t& pools)
      : forwarding_allocator_t(own), pools_(pools) {
    instance = this;
  }

  std::string name() override { return "gantry"; }

  void init(int device_count) override {
    native.init(device_count);
    if (!devices_.empty()) return;
    for (int index = 0; index < device_count; ++index) {
      devices_.emplace_back(index, pools_, native, history_)
          .set_fraction(caching::CUDAAllocatorConfig::per_process_memory_fraction());
    }
    pools_.set_neighbour(*this);
  }

  // Blocks.

  c10::DataPtr allocate(std::size_t bytes) override {
    if (!is_enabled_) return native.allocate(bytes);
    const c10::DeviceIndex index = c10::cuda::current_device();
    void* address = nullptr;
    if (bytes > 0) {
      const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream(index);
      cudaStream_t const handle = stream.stream();
      address = alloc(bytes, index, handle, is_pytorchs(stream, handle));
    }
    return {address, address, deleter, {c10::kCUDA, index}};
  }

  void* raw_alloc(std::size_t bytes) override {
    return raw_alloc_with_stream(bytes, c10::cuda::getCurrentCUDAStream());
  }

  void* raw_alloc_with_stream(std::size_t bytes, cudaStream_t stream) override {
    if (bytes == 0 || !is_enabled_) return native.raw_alloc_with_stream(bytes, stream);
    const c10::cuda::CUDAStream current = c10::cuda::getCurrentCUDAStream();
    return alloc(bytes, current.device_index(), stream,
                 current.stream() == stream && is_pytorchs(current, stream));
  }

  void raw_delete(void* address) override {
    if (!free_pooled(address)) with_native([&] { native.raw_delete(address); });
  }

  /// One deleter serves both kinds of block, since graph trees check each storage's against this.
  c10::DeleterFnPtr raw_deleter() const override { return is_enabled_ ? deleter : native.raw_deleter(); }

  void recordStream(const c10::DataPtr& data, c10::cuda::CUDAStream stream) override {
    if (pools_.record_stream(data.get(), stream, stream.device_index())) return;
    const c10::DataPtr disguised(data.get(), nullptr, native_deleter_, data.device());  // It owns nothing.
    native.recordStream(data.get_deleter() == deleter ? disguised : data, stream);
  }
  using CUDAAllocator::recordStream;

  void* getBaseAllocation(void* address, std::size_t* size) override {
    const auto block = pools_.find(address);
    if (!block) return native.getBaseAllocation(address, size);
    if (size != nullptr) *size = detail::framework_block_t::size_for(block->requested);
    return address;
  }

  caching::ShareableHandle shareIpcHandle(void* address) override {
    TORCH_CHECK(
        !pools_.find(address),
        "gantry: another process cannot open the pool's memory; allocate or clone the tensors to share "
        "inside `with torch.cuda.use_mem_pool(pool):`, where `pool` is a torch.cuda.MemPool()");
    return native.shareIpcHandle(address);
  }

  /// Without peer access, only cudaMemcpyPeerAsync copies mapped memory between devices.
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, std::size_t bytes,
                          cudaStream_t stream, bool has_peer_access) override {
    if (has_peer_access || to_device == from_device)
      return native.memcpyAsync(to, to_device, from, from_device, bytes, stream, has_peer_access);
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, stream);
  }

  // The cache.

  void enable(bool value) override {
    native.enable(value);
    is_enabled_ = value;
  }

  void emptyCache(c10::MempoolId_t id) override {
    native.emptyCache(id);
    for (std::size_t index = 0; index < devices_.size(); ++index) {
      devices_[index].catch_up();
      if (id == c10::MempoolId_t()) pools_.trim(index);
    }
  }

  /// The pool can move its free pages together, so they count as one block.
  void cacheInfo(c10::DeviceIndex index, std::size_t* largest) override {
    native.cacheInfo(index, largest);
    *largest = std::max(*largest, pools_.spare_bytes(index));
  }

  double getMemoryFraction(c10::DeviceIndex index) override { return device(index).fraction(); }

  void setMemoryFraction(double fraction, c10::DeviceIndex index) override {
    native.setMemoryFraction(fraction, index);  // It checks the arguments.
    device(index).set_fraction(fraction);
  }

  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override {
    for (device_t& each : devices_) each.attach(observer);
  }

  // Private pools.

  void beginAllocateToPool(c10::DeviceIndex index, c10::MempoolId_t id, routes_t::filter_t filter) override {
    native.beginAllocateToPool(index, id, device(index).routes.add(std::move(filter)));
  }

  void endAllocateToPool(c10::DeviceIndex index, c10::MempoolId_t id) override {
    native.endAllocateToPool(index, id);
    device(index).release_deferred();
  }

  void setUseOnOOM(c10::DeviceIndex index, c10::MempoolId_t id, bool lends) override {
    native.setUseOnOOM(index, id, lends);
    device(index).set_lender(id, lends);
  }

  caching::CheckpointDelta setCheckpointPoolState(c10::DeviceIndex index,
                                                  std::shared_ptr<caching::AllocatorState> state) override {
    caching::CheckpointDelta delta = native.setCheckpointPoolState(index, std::move(state));
    for (c10::DataPtr& data : delta.dataptrs_allocd) adopt(data);
    device(index).catch_up();
    return delta;
  }

  // Statistics and history.

  DeviceStats getDeviceStats(c10::DeviceIndex index) override { return device(index).statistics(); }
  void resetPeakStats(c10::DeviceIndex index) override { reset(index, &statistics_t::reset_peaks); }
  void resetAccumulatedStats(c10::DeviceIndex index) override {
    reset(index, &statistics_t::reset_accumulated);
  }

  caching::SnapshotInfo snapshot(c10::MempoolId_t id, bool include_traces) override {
    caching::SnapshotInfo info = native.snapshot(id, include_traces);
    if (include_traces) info.device_traces = history_.traces(devices_.size());
    if (id != c10::MempoolId_t()) return info;
    for (device_t& each : devices_)
      std::ranges::move(each.ledger.segments(pools_), std::back_inserter(info.segments));
    std::ranges::sort(info.segments, {},
                      [](const SegmentInfo& segment) { return std::pair(segment.device, segment.address); });
    return info;
  }

  void recordHistory(bool enabled, CreateContextFn gather, std::size_t max_entries, RecordContext when,
                     bool clear, const std::vector<std::string>& skipped) override {
    history_t::settings_t settings{enabled, gather, max_entries, when, {}};
    for (const std::string& action : skipped)
      settings.skipped.insert(c10::CachingDeviceAllocator::parseTraceEntryAction(action));
    native.recordHistory(enabled, gather, max_entries, when, clear, skipped);
    if (enabled) track_native();
    history_.configure(std::move(settings), clear);
  }

  void attachAllocatorTraceTracker(AllocatorTraceTracker tracker) override {
    track_native();
    history_.attach(std::move(tracker));
  }

  void pushCompileContext(std::string& context) override {
    native.pushCompileContext(context);
    compile_contexts.push_back(context);
  }

  void popCompileContext() override {
    native.popCompileContext();
    if (!compile_contexts.empty()) compile_contexts.pop_back();
  }

#if TORCH_VERSION_MINOR >= 16
  context_ptr_t getContextForPointer(const void* address) override {
    const auto block = pools_.find(address);
    if (!block || block->client != detail::client_t::torch) return native.getContextForPointer(address);
    return std::static_pointer_cast<c10::GatheredContext>(block->note);
  }

  void annotateMemory(const void* address, const std::string& metadata) override {
    const auto block = pools_.find(address);
    if (!block) {
      native.annotateMemory(address, metadata);
      return;
    }
    history_.add({TraceEntry::ANNOTATE, static_cast<c10::DeviceIndex>(block->stream.device),
                  reinterpret_cast<std::uintptr_t>(address), block->requested, block->stream.handle,
                  c10::MempoolId_t(), c10::getApproximateTime(), history_.gather(RecordContext::ALLOC), "N/A",
                  metadata});
  }

  c10::DataPtr allocateWithAddress(std::size_t bytes, void* address) override {
    c10::DataPtr data = native.allocateWithAddress(bytes, address);
    adopt(data);
    device(data.device().index()).catch_up();
    return data;
  }
#endif

 private:
  static void deleter(void* address) {
    if (!instance->free_pooled(address)) instance->with_native([&] { instance->native_deleter_(address); });
  }

  void on_chunk(int index, const void* begin, std::size_t bytes, bool held) override {
    devices_[index].ledger.on_chunk(begin, bytes, held);
  }

  /// Like the native allocator itself, it frees nothing beside a capture, which cudaFree would ruin.
  void give_back() override {
    bool is_worthwhile = false;
    for (device_t& each : devices_) {
      each.catch_up();
      is_worthwhile |= each.ledger.with_statistics(&statistics_t::native_reserved) > 0;
    }
    if (!is_worthwhile || !std::ranges::all_of(devices_, &routes_t::is_empty, &device_t::routes)) return;
    native.emptyCache({});
    std::ranges::for_each(devices_, &device_t::catch_up);
  }

  device_t& device(c10::DeviceIndex index) {
    TORCH_CHECK(index >= 0 && static_cast<std::size_t>(index) < devices_.size(), "Invalid device argument ",
                int{index}, ": there is no such GPU, or CUDA is not yet initialized");
    return devices_[index];
  }

  void* alloc(std::size_t bytes, c10::DeviceIndex index, cudaStream_t stream, bool is_pytorchs_stream) {
    device_t& place = device(index);
    return is_caching_ && place.is_pooled(stream, is_pytorchs_stream) ? place.alloc_pooled(bytes, stream)
                                                                      : place.alloc_native(bytes, stream);
  }

  /// False if the block is not the pool's.
  bool free_pooled(void* address) {
    const auto block = pools_.take(address, detail::client_t::torch);
    try {
      if (block) devices_[block->stream.device].free(*block);
    } catch (const std::exception& error) {  // This runs in a tensor's destructor.
      TORCH_WARN("gantry: a block could not be freed: ", error.what());
    }
    return block.has_value();
  }

  /// For a change to the native allocator on a device that is not known.
  void with_native(auto change) {
    change();
    std::ranges::for_each(devices_, &device_t::fall_behind);
  }

  void adopt(c10::DataPtr& data) const {
    std::ignore = data.compare_exchange_deleter(native_deleter_, deleter);
  }

  void reset(c10::DeviceIndex index, void (statistics_t::*how)()) {
    device(index).catch_up();
    device(index).ledger.with_statistics(how);
  }

  /// Not from the start, since a tracker slows the native allocator for good. Its failures are left out:
  /// `device_t` records the ones that it cannot cure.
  void track_native() {
    if (devices_.empty() || is_tracking_.exchange(true)) return;
    native.attachAllocatorTraceTracker([this](const TraceEntry& event) {
      if (event.action_ != TraceEntry::OOM) history_.add(event);
    });
  }

  static inline allocator_t* instance = nullptr;  // A deleter is given nothing but the address.

  detail::framework_pools_t& pools_;
  const c10::DeleterFnPtr native_deleter_ = native.raw_deleter();
  const bool is_caching_ = c10::utils::check_env("PYTORCH_NO_CUDA_MEMORY_CACHING") != true;
  std::atomic<bool> is_enabled_ = true;
  std::atomic<bool> is_tracking_ = false;
  history_t history_;
  std::deque<device_t> devices_;  // It does not change after `init`.
};

}  // namespace
}  // namespace gantry::torch

/// Makes `pools` PyTorch's allocator for good, or the process's pools if that is null. It gives null, or the
/// reason why not.
extern "C" [[gnu::visibility("default")]] const char* gantry_torch_install(
    gantry::detail::framework_pools_t* pools) {
  namespace caching = gantry::torch::caching;
  caching::CUDAAllocator& native = *caching::get();
  if (native.name() == "gantry") return nullptr;
  if (native.initialized()) return "call use_in_torch() before PyTorch first uses CUDA";
  if (native.name() != "native") {
    return "PyTorch's allocator has been replaced already; take `backend` out of PYTORCH_ALLOC_CONF and "
           "PYTORCH_CUDA_ALLOC_CONF, and do not call change_current_allocator";
  }
  auto* const allocator =
      new gantry::torch::allocator_t(native, pools != nullptr ? *pools : gantry::detail::process_pools());
  caching::allocator = allocator;
  c10::SetAllocator(c10::kCUDA, allocator, 1);  // Or torch.accelerator would bypass it.
  return nullptr;
}
