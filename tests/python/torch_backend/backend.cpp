// The backend under PyTorch's real interface, and beside its real allocator, on two simulated devices.

#include <c10/cuda/CUDACachingAllocator.h>
#include <torch/headeronly/version.h>

#include <future>
#include <random>

#include "alloc/rig.hpp"
#include "framework_pools.hpp"
#include "runtime.hpp"

using namespace gantry;
using namespace gantry::test;
namespace caching = c10::cuda::CUDACachingAllocator;
using c10::cuda::CUDAStream;
using caching::TraceEntry;

extern "C" const char* gantry_torch_install(detail::framework_pools_t* pools);

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): libtorch_cuda would call this.
namespace c10::cuda::_internal {
void setHasPrimaryContext(bool (*function)(DeviceIndex));  // NOLINT(misc-use-internal-linkage)
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

constexpr std::size_t capacity = 1024 * mib;

sim::device_t& simulator(int ordinal = 0) {
  return dynamic_cast<sim::device_t&>(*runtime().devices.at(ordinal));
}

/// An allocator is installed once in a process.
detail::framework_pools_t& pools() {
  static auto* const installed = [] {
    for (const int ordinal : {0, 1}) {
      runtime().devices.push_back(std::make_shared<sim::device_t>(
          sim::device_options_t{.total_bytes = capacity, .ordinal = ordinal}));
    }
    auto* const made = new detail::framework_pools_t([](int ordinal) -> detail::framework_pools_t::parts_t {
      const auto& device = runtime().devices.at(ordinal);
      return {std::make_shared<pool_t>(pool_options_t{}, device), device};
    });
    c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex /*device*/) { return true; });
    BOOST_TEST_REQUIRE(!gantry_torch_install(made));
    caching::init(2);
    return made;
  }();
  return *installed;
}

c10::DeviceAllocator& allocator() {
  return *c10::getDeviceAllocator(c10::kCUDA);
}  // As torch.accelerator does.
caching::DeviceStats stats(int device = 0) { return allocator().getDeviceStats(device); }
std::size_t allocated(int device = 0) { return stats(device).allocated_bytes[0].current; }
std::size_t reserved(int device = 0) { return stats(device).reserved_bytes[0].current; }
bool is_pooled(const c10::DataPtr& data) { return pools().find(data.get()).has_value(); }

/// A block on the current stream, checked for races, with a write to it queued.
c10::DataPtr tensor(std::size_t bytes) {
  c10::DataPtr data = allocator().allocate(bytes);
  const CUDAStream stream = c10::cuda::getCurrentCUDAStream();
  simulator(stream.device_index()).claim(data.get(), bytes, stream.stream());
  simulator(stream.device_index()).touch(data.get(), bytes, stream);
  return data;
}

c10::DataPtr tensor_on(CUDAStream stream, std::size_t bytes) {
  const CUDAStream before = c10::cuda::getCurrentCUDAStream();
  c10::cuda::setCurrentCUDAStream(stream);
  c10::DataPtr data = tensor(bytes);
  c10::cuda::setCurrentCUDAStream(before);
  return data;
}

std::array<CUDAStream, 3> three_streams() {
  return {c10::cuda::getStreamFromPool(), c10::cuda::getStreamFromPool(), c10::cuda::getStreamFromPool()};
}

/// As a MemPool.
struct private_pool_t {
  private_pool_t() { caching::createOrIncrefPool(0, id); }
  private_pool_t(const private_pool_t&) = delete;
  private_pool_t& operator=(const private_pool_t&) = delete;
  ~private_pool_t() { caching::releasePool(0, id); }

  void use(
      const std::function<void()>& work,
      std::function<bool(cudaStream_t)> filter = [](auto) { return true; }) const {
    caching::beginAllocateToPool(0, id, std::move(filter));
    const std::shared_ptr<void> end(nullptr, [this](void* /*none*/) {
      caching::endAllocateToPool(0, id);
      caching::releasePool(0, id);
    });
    work();
  }

  c10::DataPtr tensor(std::size_t bytes) const {
    c10::DataPtr data;
    use([&] { data = ::tensor(bytes); });
    return data;
  }

  static inline c10::CaptureId_t last = 0;
  c10::MempoolId_t id{0, ++last};
};

/// Each case starts with no memory and no figures, and must leave no block and no fault.
struct clean_t {
  clean_t() {
    pools();
    for (const int device : {0, 1}) {
      allocator().resetPeakStats(device);
      allocator().resetAccumulatedStats(device);
    }
  }
  clean_t(const clean_t&) = delete;
  clean_t& operator=(const clean_t&) = delete;
  ~clean_t() {
    caching::recordHistory(false, nullptr, 1, caching::RecordContext::NEVER, true, {});
    caching::setMemoryFraction(1, 0);
    allocator().emptyCache();
    for (const int device : {0, 1}) {
      BOOST_TEST(allocated(device) + reserved(device) == 0);
      BOOST_TEST(simulator(device).free_bytes() == capacity);
      for (const std::string& fault : simulator(device).faults()) BOOST_ERROR(fault);
    }
  }
};

struct profiler_t : c10::MemoryReportingInfoBase {
  void reportMemoryUsage(void* /*address*/, std::int64_t bytes, std::size_t total, std::size_t /*reserved*/,
                         c10::Device /*device*/) override {
    events.insert(events.end(), {bytes, static_cast<std::int64_t>(total)});
  }
  bool memoryProfilingEnabled() const override { return true; }

  std::vector<std::int64_t> events;
};

void record_history(std::size_t max_entries, const std::vector<std::string>& skipped = {}) {
  const auto gather = [] { return std::make_shared<c10::GatheredContext>(); };
  caching::recordHistory(true, gather, max_entries, caching::RecordContext::ALL, true, skipped);
}

std::vector<int> actions() {
  const caching::SnapshotInfo snapshot = caching::snapshot();
  std::vector<int> found;
  for (const TraceEntry& event : snapshot.device_traces.at(0)) {
    if (event.action_ != TraceEntry::SNAPSHOT) found.push_back(event.action_);
  }
  return found;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(torch_backend, clean_t)

BOOST_AUTO_TEST_CASE(the_statistics_cover_both_allocators) {
  BOOST_TEST(caching::name() == "gantry");
  const c10::DataPtr small = tensor(1);
  const private_pool_t pool;
  pool.tensor(40 * mib);
  tensor(30 * mib);
  caching::DeviceStats now = stats();
  BOOST_TEST(now.allocated_bytes[0].peak == 40 * mib + 512);  // Not the sum of the two peaks.
  BOOST_TEST(now.allocated_bytes[0].freed == 70 * mib);
  BOOST_TEST(now.allocated_bytes[1].current == 512);
  BOOST_TEST(now.requested_bytes[0].current == 1);
  BOOST_TEST(now.allocation[2].allocated == 2);
  BOOST_TEST(reserved() == capacity - simulator().free_bytes());

  allocator().resetPeakStats(0);
  allocator().resetAccumulatedStats(0);
  const c10::DataPtr first = pool.tensor(10 * mib);
  tensor(10 * mib);
  now = stats();
  BOOST_TEST(now.allocated_bytes[0].peak == 20 * mib + 512);
  BOOST_TEST(now.allocated_bytes[0].allocated == 20 * mib);
  BOOST_TEST(now.num_device_alloc == 0);
}

BOOST_AUTO_TEST_CASE(an_empty_block_is_null_and_counts_for_nothing) {
  const c10::DataPtr data = allocator().allocate(0);
  BOOST_TEST(!data);
  BOOST_TEST(data.device().is_cuda());
  caching::recordStream(data, c10::cuda::getStreamFromPool());
  caching::raw_delete(caching::raw_alloc(0));
  BOOST_TEST(stats().allocation[0].allocated == 0);
}

BOOST_AUTO_TEST_CASE(each_device_has_its_own_memory_and_figures) {
  const c10::DataPtr here = tensor(2 * mib);
  c10::cuda::set_device(1);
  c10::DataPtr there = tensor(8 * mib);
  c10::cuda::set_device(0);
  BOOST_TEST(there.device().index() == 1);
  BOOST_TEST(allocated(1) == 8 * mib);
  BOOST_TEST(caching::snapshot().segments.back().device == 1);
  for (const bool has_access : {false, true}) {
    caching::memcpyAsync(here.get(), 0, there.get(), 1, mib, nullptr, has_access);
    BOOST_TEST(runtime().last_copy == (has_access ? "cudaMemcpyAsync" : "cudaMemcpyPeerAsync"));
  }
  there.clear();
  BOOST_TEST(allocated(0) == 2 * mib);
  BOOST_TEST(allocated(1) == 0);
  BOOST_CHECK_EXCEPTION(stats(2), c10::Error, says("Invalid device"));
}

BOOST_AUTO_TEST_CASE(random_work_on_many_streams_is_ordered_and_aligned) {
  std::mt19937 random(1);
  std::vector<CUDAStream> streams{c10::cuda::getDefaultCUDAStream()};
  while (streams.size() < 7) streams.push_back(c10::cuda::getStreamFromPool());
  const private_pool_t pool;
  std::vector<std::pair<c10::DataPtr, std::size_t>> slots(40);
  for (int step = 0; step < 3000; ++step) {
    auto& [data, bytes] = slots[random() % slots.size()];
    const CUDAStream stream = streams[random() % streams.size()];
    if (data && random() % 4 == 0) {
      allocator().recordStream(data, stream.unwrap());
      simulator().touch(data.get(), bytes, stream);
    } else if (bytes = 1 + random() % (std::size_t{64} << random() % 18); random() % 16 == 0) {
      data = pool.tensor(bytes);
    } else {
      data = tensor_on(stream, bytes);
    }
    BOOST_TEST_REQUIRE(reinterpret_cast<std::uintptr_t>(data.get()) % 512 == 0);
    simulator().advance(streams[random() % streams.size()], random() % 3);
  }
}

BOOST_AUTO_TEST_CASE(a_wait_may_come_after_the_free) {
  for (const std::size_t bytes : {std::size_t{4096}, 300 * mib}) {
    for (const bool is_recorded_elsewhere : {false, true}) {
      const auto [owner, user, third] = three_streams();
      c10::DataPtr data = tensor_on(owner, bytes);
      if (is_recorded_elsewhere) caching::recordStream(data, third);
      simulator().synchronize(owner);
      simulator().touch(data.get(), bytes, user);
      data.clear();
      std::vector<c10::DataPtr> others;
      while (others.size() < (bytes < mib ? 1000 : 2)) others.push_back(tensor_on(third, bytes));
      simulator().follow(owner, user);
      tensor_on(owner, bytes);
      simulator().drain();
    }
  }
}

BOOST_AUTO_TEST_CASE(a_wait_may_come_before_the_allocation) {
  const auto [owner, user, third] = three_streams();
  constexpr std::size_t bytes = capacity * 5 / 8;  // So the memory must pass from one stream to another.
  tensor_on(third, bytes);
  simulator().follow(user, owner);
  void* const block = caching::raw_alloc_with_stream(bytes, owner);
  simulator().claim(block, bytes, user.stream());
  caching::raw_delete(block);
}

BOOST_AUTO_TEST_CASE(a_capture_is_safe_from_the_pools_wait) {
  const std::array streams = three_streams();
  cudaStream_t const unseen = simulator().create_stream();
  tensor_on(streams[0], 600 * mib);
  const auto work = [&] {
    simulator().begin_capture(unseen);
    tensor_on(streams[1], 600 * mib);
    simulator().destroy_graph(simulator().end_capture(unseen));
  };
  private_pool_t().use(work, [&](cudaStream_t stream) { return stream == unseen; });
  simulator().destroy_stream(unseen);
}

BOOST_AUTO_TEST_CASE(threads_may_share_it) {
  record_history(100);
  const private_pool_t pool;
  std::vector<CUDAStream> streams;
  while (streams.size() < 4) streams.push_back(c10::cuda::getStreamFromPool());
  const auto work = [&](unsigned thread) {
    for (std::size_t i = 1; i <= 500; ++i) {
      const c10::DataPtr data = tensor_on(streams[thread], i * 4096);
      if (i % 100 == thread) caching::snapshot();
    }
  };
  pool.use([&] { in_threads(4, work); }, [&](cudaStream_t stream) { return stream == streams[0]; });
  BOOST_TEST(stats().allocation[0].freed == 2000);
}

BOOST_AUTO_TEST_CASE(a_warm_side_stream_records_no_event) {
  const CUDAStream side = c10::cuda::getStreamFromPool();
  tensor_on(side, mib);
  int records = 0;
  simulator().before_call = [&](std::string_view call) { records += call == "record" ? 1 : 0; };
  tensor_on(side, mib);
  simulator().before_call = nullptr;
  BOOST_TEST(records == 0);
}

BOOST_AUTO_TEST_CASE(an_external_stream_may_die_before_its_blocks) {
  cudaStream_t const passing = simulator().create_stream();
  const c10::DataPtr data = tensor_on(c10::cuda::getStreamFromExternal(passing, 0), mib);
  void* const raw = caching::raw_alloc_with_stream(mib, passing);
  simulator().destroy_stream(passing);
  BOOST_TEST(is_pooled(data));
  BOOST_TEST(allocated() == 2 * mib);
  caching::raw_delete(raw);
}

BOOST_AUTO_TEST_CASE(a_graph_does_not_hold_the_older_blocks_that_its_capture_frees) {
  const auto [captured, other, unused] = three_streams();
  for (const CUDAStream owner : {captured, other}) {
    c10::DataPtr older = tensor_on(owner, 200 * mib);
    caching::recordStream(older, captured);
    simulator().touch(older.get(), 200 * mib, captured);
    sim::device_t::graph_id_t graph = 0;
    private_pool_t().use([&] {
      simulator().begin_capture(captured);
      older.clear();
      graph = simulator().end_capture(captured);
    });
    if (owner == other) tensor_on(other, 200 * mib);  // It must still follow the recorded stream.
    allocator().emptyCache();
    BOOST_TEST(reserved() == 0);
    simulator().destroy_graph(graph);
  }
}

BOOST_AUTO_TEST_CASE(the_pool_may_wait_again_after_a_capture_whose_filter_stays) {
  const std::array streams = three_streams();
  const auto work = [&] {
    simulator().begin_capture(streams[0]);
    tensor_on(streams[0], mib);
    simulator().destroy_graph(simulator().end_capture(streams[0]));
    int timed_waits = 0;
    simulator().before_call = [&](std::string_view call) { timed_waits += call == "record_device" ? 1 : 0; };
    for (const CUDAStream stream : streams) tensor_on(stream, 600 * mib);
    simulator().before_call = nullptr;
    BOOST_TEST(timed_waits > 0);
  };
  private_pool_t().use(work, [](cudaStream_t stream) { return simulator().is_capturing(stream); });
}

BOOST_AUTO_TEST_CASE(a_filter_claims_only_its_own_requests_while_it_lasts) {
  const private_pool_t pool;
  const CUDAStream side = c10::cuda::getStreamFromPool();
  const auto work = [&] {
    const c10::DataPtr claimed = tensor_on(side, mib);
    BOOST_TEST(caching::checkPoolLiveAllocations(0, pool.id, {claimed.get()}));
    BOOST_TEST(claimed.get_deleter() == allocator().raw_deleter());
    BOOST_TEST(is_pooled(tensor(mib)));
  };
  pool.use(work, [&](cudaStream_t stream) { return stream == side; });
  BOOST_TEST(is_pooled(tensor_on(side, mib)));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_gives_blocks_with_the_one_deleter) {
  const private_pool_t pool;
  c10::DataPtr data = pool.tensor(4 * mib);
  const auto checkpoint = caching::getCheckpointState(0, pool.id);
  data.clear();
  const caching::CheckpointDelta delta = caching::setCheckpointPoolState(0, checkpoint);
  BOOST_TEST(delta.dataptrs_allocd.at(0).get_deleter() == allocator().raw_deleter());
  BOOST_TEST(allocated() == 4 * mib);
}

BOOST_AUTO_TEST_CASE(whichever_side_runs_out_trims_the_other) {
  record_history(1000);
  for (const double fraction : {1.0, 0.5}) {
    caching::setMemoryFraction(fraction, 0);
    const auto most = static_cast<std::size_t>(fraction * capacity) - 64 * mib;
    tensor(most);
    private_pool_t().tensor(most);
    BOOST_TEST(is_pooled(tensor(most)));
    BOOST_TEST(reserved() <= most + 64 * mib);
    allocator().emptyCache();
  }
  BOOST_TEST(stats().num_ooms == 0);
  BOOST_TEST(std::ranges::count(actions(), TraceEntry::OOM) == 0);
}

BOOST_AUTO_TEST_CASE(the_fraction_caps_the_sum) {
  caching::setMemoryFraction(0.25, 0);
  BOOST_TEST(caching::getMemoryFraction(0) == 0.25);
  const private_pool_t pool;
  const c10::DataPtr first = tensor(100 * mib);
  const c10::DataPtr second = pool.tensor(100 * mib);
  BOOST_CHECK_EXCEPTION(tensor(60 * mib), c10::OutOfMemoryError, says("256.00 MiB allowed"));
  BOOST_CHECK_EXCEPTION(pool.tensor(60 * mib), c10::OutOfMemoryError, says("200.00 MiB allocated"));
  tensor(56 * mib);
  BOOST_CHECK_THROW(caching::setMemoryFraction(1.5, 0), c10::Error);
  caching::setMemoryFraction(1, 0);
  tensor(600 * mib);
}

BOOST_AUTO_TEST_CASE(the_fraction_caps_two_threads_that_ask_at_once) {
  caching::setMemoryFraction(0.5, 0);
  const auto [first, second, unused] = three_streams();
  std::future<c10::DataPtr> pooled;
  simulator().before_call = [&, is_first = true](std::string_view call) mutable {
    if (call != "alloc" || !std::exchange(is_first, false)) return;
    pooled = std::async(std::launch::async, [&] { return tensor_on(second, 400 * mib); });
    pooled.wait_for(std::chrono::milliseconds(500));  // Its failure needs the lock that this thread holds.
  };
  const auto work = [&] {
    const c10::DataPtr claimed = tensor_on(first, 400 * mib);
    BOOST_CHECK_THROW(pooled.get(), c10::OutOfMemoryError);
  };
  private_pool_t().use(work, [&](cudaStream_t stream) { return stream == first; });
  simulator().before_call = nullptr;
}

BOOST_AUTO_TEST_CASE(running_out_is_reported_once) {
  static int observed = 0;
  caching::attachOutOfMemoryObserver([](auto... /*figures*/) { ++observed; });
  record_history(10);
  BOOST_CHECK_EXCEPTION(tensor(2 * capacity), c10::OutOfMemoryError,
                        says("CUDA out of memory. Tried to allocate 2"));
  BOOST_CHECK_THROW(private_pool_t().tensor(2 * capacity), c10::OutOfMemoryError);
  BOOST_TEST(observed == 2);
  BOOST_TEST(stats().num_ooms == 2);
  BOOST_TEST(std::ranges::count(actions(), TraceEntry::OOM) == 2);
}

BOOST_AUTO_TEST_CASE(a_pool_may_lend_when_memory_runs_out) {
  const private_pool_t pool;
  pool.tensor(capacity - 16 * mib);
  BOOST_CHECK_THROW(tensor(100 * mib), c10::OutOfMemoryError);
  caching::setUseOnOOM(0, pool.id, true);
  tensor(100 * mib);
  caching::setUseOnOOM(0, pool.id, false);
}

BOOST_AUTO_TEST_CASE(a_snapshot_accounts_for_every_byte) {
  record_history(100);
  const private_pool_t pool;
  std::vector<c10::DataPtr> blocks;
  for (const std::size_t bytes : {100 * mib, mib + 1, 100 * mib, 3 * mib}) blocks.push_back(tensor(bytes));
  blocks.push_back(pool.tensor(mib));
  blocks[2].clear();
  allocator().emptyCache();

  std::size_t total = 0;
  std::map<std::uintptr_t, std::size_t> live;
  for (const caching::SegmentInfo& segment : caching::snapshot().segments) {
    std::uintptr_t address = segment.address;
    for (const caching::BlockInfo& block : segment.blocks) {
      if (block.allocated && block.context_when_allocated) live[address] = block.requested_size;
      address += block.size;
    }
    BOOST_TEST(address == segment.address + segment.total_size);
    total += segment.total_size;
  }
  BOOST_TEST(total == reserved());
  BOOST_TEST(live.size() == 4);
  BOOST_TEST(live[reinterpret_cast<std::uintptr_t>(blocks[1].get())] == mib + 1);
  BOOST_TEST(caching::snapshot(pool.id).segments.size() == 1);
}

BOOST_AUTO_TEST_CASE(the_history_has_both_allocators_in_order) {
  using enum TraceEntry::Action;
  const private_pool_t pool;
  record_history(100, {"free_requested"});
  c10::DataPtr data = tensor(mib);
  pool.tensor(mib);
  data.clear();
  pools().trim(0);
  BOOST_TEST(actions() == std::vector<int>({SEGMENT_MAP, ALLOC, SEGMENT_ALLOC, ALLOC, FREE_COMPLETED,
                                            FREE_COMPLETED, SEGMENT_UNMAP}),
             boost::test_tools::per_element());

  record_history(3);
  caching::setUserMetadata("step");
  for (int i = 0; i < 5; ++i) data = tensor(mib);
  caching::setUserMetadata("");
  const std::vector<TraceEntry> events = caching::snapshot().device_traces.at(0);
  BOOST_TEST_REQUIRE(events.size() == 3);
  BOOST_TEST(events[0].user_metadata_ == "step");
  BOOST_TEST(!!events[0].context_);
  BOOST_TEST(std::abs(events[0].time_.t_ / 1'000'000 - std::time(nullptr)) < 600);
#if TORCH_VERSION_MINOR >= 16
  BOOST_TEST(!!caching::getContextForPointer(data.get()));
  caching::annotateMemory(data.get(), "weights");
  BOOST_TEST(actions().back() == ANNOTATE);
#endif
}

BOOST_AUTO_TEST_CASE(the_profiler_sees_each_block) {
  const c10::DataPtr earlier = tensor(512);
  const auto profiler = std::make_shared<profiler_t>();
  const c10::DebugInfoGuard guard(c10::DebugInfoKind::PROFILER_STATE, profiler);
  tensor(1000);
  BOOST_TEST(profiler->events == std::vector<std::int64_t>({1024, 1536, -1024, 512}),
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(cudnn_is_told_of_cached_memory) {
  tensor(900 * mib);
  std::size_t largest = 0;
  caching::cacheInfo(0, &largest);
  BOOST_TEST(largest == 900 * mib);
}

BOOST_AUTO_TEST_CASE(the_error_of_sharing_names_a_way_that_works) {
  BOOST_CHECK_EXCEPTION(caching::shareIpcHandle(tensor(mib).get()), c10::Error, says("use_mem_pool"));
  BOOST_TEST(!caching::shareIpcHandle(private_pool_t().tensor(mib).get()).handle.empty());
}

BOOST_AUTO_TEST_CASE(caching_can_be_turned_off) {
  c10::DataPtr cached = tensor(2 * mib);
  caching::enable(false);
  cached.clear();
  const std::size_t free = simulator().free_bytes();
  BOOST_TEST(!is_pooled(tensor(mib)));
  caching::raw_delete(caching::raw_alloc(mib));
  BOOST_TEST(simulator().free_bytes() == free);
  caching::enable(true);
}

BOOST_AUTO_TEST_SUITE_END()
