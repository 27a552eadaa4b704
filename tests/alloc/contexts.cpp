// The contexts that plug allocators in.

#include <atomic>
#include <future>
#include <thread>

#include <gantry/context/detail/driver.hpp>

#include "rig.hpp"
#include "support/command.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

namespace {

bool all_are(const mem_t<char>& mem, char value) {
  return std::ranges::count(from_mem(mem), value) == std::ssize(mem);
}

mem_t<char> set(char value, std::size_t bytes, context_t& context) {
  mem_t<char> mem(bytes, context);
  set_bytes(mem.data(), value, bytes, context);
  return mem;
}

/// The least that a user can write.
struct plain_allocator_t : allocator_t {
  void* alloc(std::size_t bytes, memory_space_t /*space*/, cudaStream_t stream) override {
    void* block = nullptr;
    check(cudaMallocAsync(&block, bytes, stream), "cudaMallocAsync");
    return block;
  }
  void free(void* block, memory_space_t /*space*/, cudaStream_t stream) noexcept override {
    cudaFreeAsync(block, stream);
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(make_context_picks_the_gpu_where_there_is_one) {
  const auto context = make_context();
  BOOST_TEST(context->is_host() == (device_count() == 0));
  BOOST_TEST((dynamic_cast<caching_context_t*>(context.get()) == nullptr) == context->is_host());
  BOOST_TEST(from_mem(fill(7, 3, *context)) == std::vector(3, 7));
}

BOOST_AUTO_TEST_SUITE(contexts, *gpu_only())

BOOST_AUTO_TEST_CASE(the_pool_is_shared_while_any_context_lives) {
  std::weak_ptr<allocator_t> pool;
  {
    caching_context_t first;
    caching_context_t second({.stream = nullptr});
    pool = first.allocator();
    BOOST_TEST(second.allocator() == first.allocator());
    BOOST_TEST(caching_context_t({}, {}).allocator() != first.allocator());
    void* const block = first.alloc(1000, memory_space_device);
    BOOST_TEST(second.stats(memory_space_device).live == 1024);
    second.free(block, memory_space_device);

    const allocator_stats_t before = first.stats();
    BOOST_CHECK_THROW(mem_t<double>((std::int64_t{1} << 61) + 1, first), out_of_memory_t);
    BOOST_TEST((first.stats() == before && before.live == 0));
    BOOST_CHECK_EXCEPTION(allocator_context_t(first.allocator(), {.device = 99}), std::invalid_argument,
                          says("allocator is for device"));
  }
  BOOST_TEST(pool.expired());
}

BOOST_AUTO_TEST_CASE(a_context_dies_with_work_queued_and_does_not_wait) {
  caching_context_t heir({}, {.limit = 2 * mib});
  auto dying = std::make_unique<allocator_context_t>(heir.allocator());
  set(0, 2 * mib, *dying);
  stall_t stall(dying->stream());
  set(1, 2 * mib, *dying);
  dying.reset();
  const auto block = set(2, 2 * mib, heir);
  BOOST_TEST(stall.holding());
  stall.release();
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  BOOST_TEST(all_are(block, 2));
}

BOOST_AUTO_TEST_CASE(per_thread_streams_are_told_apart) {
  const auto pool = std::make_shared<pool_t>(pool_options_t{.limit = 2 * mib});
  allocator_context_t mine(pool, {.stream = cudaStreamPerThread});
  for (const bool freed_by_other : {false, true}) {
    mem_t<char> first(2 * mib, mine);
    const stall_t stall(cudaStreamPerThread, 100ms);
    set_bytes(first.data(), 1, first.size(), mine);
    if (!freed_by_other) first = {};
    const auto other_thread = [&] {
      first = {};
      allocator_context_t theirs(pool, {.stream = cudaStreamPerThread});
      const auto second = set(2, 2 * mib, theirs);
      check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
      return all_are(second, 2);
    };
    BOOST_TEST(std::async(std::launch::async, other_thread).get());
  }
}

BOOST_AUTO_TEST_CASE(a_use_can_be_declared_on_any_allocator) {
  for (const auto& allocator :
       std::vector<std::shared_ptr<allocator_t>>{shared_pool(), std::make_shared<plain_allocator_t>()}) {
    allocator_context_t owner(allocator);
    standard_context_t reader;
    const mem_t<char> seen(mib, reader);
    auto block = set(1, mib, owner);
    owner.synchronize();
    const stall_t stall(reader.stream(), 100ms);
    copy(seen.data(), block.data(), mib, reader);
    owner.record_use(block.data(), reader.stream());
    block = {};
    set(2, mib, owner);
    BOOST_TEST(all_are(seen, 1));
  }
}

BOOST_AUTO_TEST_CASE(a_use_can_be_declared_on_a_stream_of_another_driver_context) {
  caching_context_t plain;
  CUcontext other = nullptr;
  detail::check_driver(
      reinterpret_cast<CUresult (*)(CUcontext*, CUexecAffinityParam*, int, unsigned, CUdevice)>(
          detail::driver_entry_point("cuCtxCreate", 12000))(&other, nullptr, 0, 0, plain.device()),
      "cuCtxCreate");
  const std::shared_ptr<CUctx_st> owner_of_other(other, GANTRY_DRIVER(cuCtxDestroy));
  const auto foreign = detail::make_stream(cudaStreamNonBlocking);
  GANTRY_DRIVER(cuCtxPopCurrent)(&other);

  for (const auto& allocator :
       std::vector<std::shared_ptr<allocator_t>>{std::make_shared<pool_t>(pool_options_t{.limit = 2 * mib}),
                                                 std::make_shared<plain_allocator_t>()}) {
    allocator_context_t owner(allocator);
    auto block = set(1, 2 * mib, owner);
    owner.synchronize();
    const stall_t stall(foreign.get(), 100ms);
    owner.record_use(block.data(), foreign.get());
    block = {};
    block = set(2, 2 * mib, owner);
    owner.synchronize();
    BOOST_TEST(!stall.holding());
  }
}

BOOST_AUTO_TEST_CASE(a_derived_context_may_destroy_the_stream_that_it_lent) {
  struct lender_t : caching_context_t {
    explicit lender_t(context_t& neighbour)
        : caching_context_t({.stream = detail::make_stream(cudaStreamNonBlocking).release()}),
          neighbour_(neighbour) {}
    ~lender_t() override {
      cudaStreamDestroy(stream());
      cudaDeviceSynchronize();  // Now the handle dangles.
      neighbour_.free(neighbour_.alloc(64 * mib, memory_space_device), memory_space_device);
    }

   private:
    context_t& neighbour_;
  };
  caching_context_t neighbour;
  for (int request = 0; request < 50; ++request) {
    lender_t context(neighbour);
    const std::array blocks{set(1, 64 * mib, context), set(2, mib, context)};
  }
  BOOST_TEST(neighbour.stats().peak_reserved <= bound(65 * mib));
  neighbour.trim();
  BOOST_TEST(neighbour.stats().reserved == 0);
}

BOOST_AUTO_TEST_CASE(only_a_stream_that_outlives_its_context_is_attached) {
  struct counter_t : adaptor_t {
    using adaptor_t::adaptor_t;
    void attach(cudaStream_t /*stream*/) override { ++attached; }
    void detach(cudaStream_t /*stream*/) noexcept override { --attached; }
    int attached = 0;
  };
  const auto counter = std::make_shared<counter_t>(shared_pool());
  {
    allocator_context_t owner(counter);
    const allocator_context_t legacy(counter, {.stream = nullptr});
    const allocator_context_t borrower(counter, {.stream = owner.stream()});
    BOOST_TEST(counter->attached == 2);
    const fork_t fork(owner, 3);
    for (int task = 0; task < 6; ++task) set(0, 1, fork[task]);
    BOOST_TEST(counter->attached == 5);
  }
  BOOST_TEST(counter->attached == 0);
}

BOOST_AUTO_TEST_CASE(a_free_from_another_thread_spares_a_capture) {
  caching_context_t context({.stream = cudaStreamPerThread});
  const auto stream = detail::make_stream(cudaStreamNonBlocking);
  standard_context_t captured({.stream = stream.get()});
  auto block = set(1, mib, context);
  BOOST_CHECK_NO_THROW(capture(captured, [&] { std::thread([&] { block = {}; }).join(); }));
  BOOST_TEST(context.stats().live == 0);
}

// The pool's safety rests on this, where it cannot record an event.
BOOST_AUTO_TEST_CASE(a_drain_waits_for_every_stream_even_one_that_captures) {
  const rig_t rig;
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    const auto stream = detail::make_stream(flags);
    const stall_t stall(stream.get(), 50ms);
    rig.capture(stream.get(), [&] {
      rig.device->drain();
      BOOST_TEST(!stall.holding());
    });
  }
}

BOOST_AUTO_TEST_CASE(a_cold_context_is_captured_while_another_thread_allocates) {
  for (const auto mode :
       {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed}) {
    caching_context_t context({}, {});
    allocator_context_t neighbour(context.allocator());
    standard_context_t plain;
    const mem_t<char> output(mib, plain);
    std::atomic<bool> stop = false;
    auto rival = std::async(std::launch::async, [&] {
      for (std::size_t i = 0; !stop; ++i) {
        const mem_t<char> block((1 + i % 5) * mib, neighbour,
                                i % 8 == 0 ? memory_space_host : memory_space_device);
        if (i % 16 == 0) neighbour.trim();
      }
    });
    const std::shared_ptr<void> stopper(nullptr, [&](void*) { stop = true; });

    for (char round = 1; round < 100; ++round) {
      check(cudaStreamBeginCapture(context.stream(), mode), "cudaStreamBeginCapture");
      copy(output.data(), set(round, mib, context).data(), mib, context);
      const mem_t<char> pinned(64, context, memory_space_host);
      cudaGraph_t graph = nullptr;
      check(cudaStreamEndCapture(context.stream(), &graph), "cudaStreamEndCapture");
      cudaGraphExec_t instance = nullptr;
      check(cudaGraphInstantiate(&instance, graph), "cudaGraphInstantiate");
      check(cudaGraphLaunch(instance, plain.stream()), "cudaGraphLaunch");
      BOOST_TEST_REQUIRE(all_are(output, round));
      cudaGraphExecDestroy(instance);
      cudaGraphDestroy(graph);
      set(0, 4 * mib, context);  // Something for the rival to take as the next capture begins.
    }
    stop = true;
    rival.get();
  }
}

// The pool relies on this when a capture begins and ends around its recording of an event.
BOOST_AUTO_TEST_CASE(an_event_from_an_ended_capture_is_refused) {
  const rig_t rig;
  standard_context_t context;
  const auto graph = capture(context, [&] { rig.device->record(context.event(), context.stream()); });
  BOOST_CHECK_THROW(rig.device->is_done(context.event()), cuda_error_t);
}

BOOST_AUTO_TEST_CASE(graphs_replay_between_eager_calls_and_give_their_memory_back) {
  constexpr std::size_t bytes = 4096;
  caching_context_t context({}, {});
  {
    const mem_t<char> input(bytes, context);
    const mem_t<char> output(bytes, context);
    const auto through_scratch = [&] { copy(output.data(), input.clone().data(), bytes, context); };
    const graph_t graph = capture(context, through_scratch);
    capture(context, through_scratch).replay();
    context.trim();
    for (int i = 0; i < 1000; ++i) {
      const auto value = static_cast<char>(i % 100);
      set_bytes(input.data(), value, bytes, context);
      const auto canary = set('~', bytes * (1 + i % 7), context);
      graph.replay();
      BOOST_TEST_REQUIRE((all_are(output, value) && all_are(canary, '~')));
      if (i % 100 == 0) context.trim();
    }
  }
  BOOST_TEST(eventually([&] {
    context.trim();
    return context.stats().reserved == 0;
  }));
}

BOOST_AUTO_TEST_CASE(another_process_opens_blocks_at_their_offsets) {
  caching_context_t context({}, {.virtual_memory = false});
  const std::array blocks{set(1, 256, context), set(2, 256, context), set(3, 256, context)};
  context.synchronize();
  std::array handles{export_block(blocks[1].data()), export_block(blocks[2].data())};
  const auto run_child = [&] {
    const scratch_file_t file(std::string(reinterpret_cast<const char*>(handles.data()), sizeof(handles)));
    const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    return run_command((folder / "test_alloc_ipc_child").string() + ' ' + file.path.string());
  };
  const outcome_t child = run_child();
  BOOST_TEST(child.status == 0, child.output);
  BOOST_TEST((all_are(blocks[0], 1) && all_are(blocks[1], 2) && all_are(blocks[2], 2)));

  BOOST_CHECK_EXCEPTION(open_block(handles[0]), cuda_error_t, says("in another process"));
  handles[1].offset += 1024 * mib;
  BOOST_TEST(run_child().has("outside its slab"));
  caching_context_t mapped;
  const int on_host = 0;
  BOOST_CHECK_EXCEPTION(export_block(set(0, 256, mapped).data()), std::invalid_argument,
                        says("virtual_memory = false"));
  BOOST_CHECK_EXCEPTION(export_block(&on_host), std::invalid_argument, says("device memory"));
}

BOOST_AUTO_TEST_SUITE_END()
