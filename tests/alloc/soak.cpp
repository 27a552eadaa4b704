// A long run of everything at once: threads, 300 streams that come and go, frees anywhere, and graphs.

#include <atomic>
#include <barrier>
#include <cmath>
#include <list>
#include <numeric>
#include <random>

#include "rig.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

constexpr unsigned thread_count = 4;
constexpr std::size_t streams_each = 75;

struct block_t {
  void* data = nullptr;
  std::size_t bytes = 0;
  memory_space_t space = memory_space_device;
  unsigned char value = 0;
};

/// What the threads share.
struct world_t : rig_t {
  struct gauge_t {
    void add(std::size_t bytes) {
      const std::size_t now = held += bytes;
      for (std::size_t seen = peak; seen < now && !peak.compare_exchange_weak(seen, now);) continue;
    }

    std::atomic<std::size_t> held = 0;
    std::atomic<std::size_t> peak = 0;
  };

  std::array<gauge_t, 2> gauges;  // Of the bytes that are live or a graph's, on the device and pinned.
  std::atomic<int> wrong_blocks = 0;
  std::atomic<int> graphs = 0;
  pool_t pool{{}, device};
  std::mutex mutex;
  std::list<std::pair<block_t, cudaEvent_t>> mail;  // Blocks on their way to another thread, behind an event.
};

/// One thread's streams. Each call of the allocator, and each other thing that it does, is one operation.
class worker_t {
 public:
  worker_t(world_t& world, unsigned seed) : world_(world), random_(seed) {
    for (place_t& place : places_) renew(place);
  }
  worker_t(const worker_t&) = delete;
  worker_t& operator=(const worker_t&) = delete;
  ~worker_t() {
    for (place_t& place : places_) free_all(place);
  }

  void run(std::size_t operations) {
    for (const std::size_t end = done_ + operations; done_ < end; ++done_) {
      // A few streams are busy at a time, and they change.
      place_t& place = places_[(done_ / 256 + pick(pick(8) == 0 ? streams_each : 4)) % streams_each];
      const std::size_t dice = pick(1000);
      if (dice < 820) {
        pick(8) < place.blocks.size() ? free_any(place) : allocate(place);
      } else if (dice < 920) {
        if (world_.simulator) world_.simulator->advance(*place.stream, 1 + pick(64));
      } else if (!place.blocks.empty()) {
        rarely(dice, place);
      }
    }
  }

 private:
  struct place_t {
    std::unique_ptr<stream_t> stream;
    std::vector<block_t> blocks;
  };

  std::size_t pick(std::size_t count) { return random_() % count; }
  std::size_t any_size() { return block_alignment * static_cast<std::size_t>(std::exp2(pick(1400) / 100.0)); }

  /// The old stream goes first, so that the new one may get its handle.
  void renew(place_t& place) {
    place.stream.reset();
    place.stream = std::make_unique<stream_t>(world_, world_.pool, pick(3) != 0);
  }

  void allocate(place_t& place) {
    block_t block{nullptr, any_size(), pick(16) == 0 ? memory_space_host : memory_space_device,
                  static_cast<unsigned char>(pick(256))};
    world_.gauges[block.space].add(block.bytes);
    block.data = place.stream->alloc(block.bytes, block.space);
    if (world_.simulator || block.space == memory_space_device) {
      world_.write(block.data, block.bytes, block.value, *place.stream);
    }
    place.blocks.push_back(block);
  }

  block_t take_any(place_t& place) {
    std::swap(place.blocks[pick(place.blocks.size())], place.blocks.back());
    const block_t block = place.blocks.back();
    place.blocks.pop_back();
    return block;
  }

  void free(const block_t& block, const stream_t& stream) {
    if (!world_.simulator && block.space == memory_space_device && pick(32) == 0) {
      world_.wrong_blocks += world_.holds(block.data, block.bytes, block.value, stream) ? 0 : 1;
    }
    stream.free(block.data, block.space);
    world_.gauges[block.space].held -= block.bytes;
  }

  void free_any(place_t& place) { free(take_any(place), *place.stream); }

  void free_all(place_t& place) {
    while (!place.blocks.empty()) free_any(place);
  }

  void rarely(std::size_t dice, place_t& place) {
    const stream_t& other = *places_[pick(streams_each)].stream;
    if (dice < 960) {
      world_.follow(other, *place.stream);
      free(take_any(place), other);
    } else if (dice < 975) {
      const block_t& block = place.blocks.back();
      if (world_.simulator) world_.simulator->touch(block.data, block.bytes, other);
      std::ignore = world_.pool.record_use(block.data, block.space, other);
    } else if (dice < 995) {
      exchange(place);
    } else if (dice < 998) {
      replace_graph(*place.stream, other);
    } else {
      free_all(place);
      renew(place);
    }
  }

  /// Posts a block for any thread to free, and frees one that was posted.
  void exchange(place_t& place) {
    cudaEvent_t const ready = world_.device->create_event();
    world_.device->record(ready, *place.stream);
    std::unique_lock lock(world_.mutex);
    world_.mail.emplace_back(take_any(place), ready);
    if (world_.mail.size() < 16) return;
    const auto [block, event] = world_.mail.front();
    world_.mail.pop_front();
    lock.unlock();
    world_.device->enqueue_wait(*place.stream, event);
    world_.device->destroy_event(event);
    free(block, *place.stream);
  }

  void replace_graph(const stream_t& origin, const stream_t& branch) {
    rig_t::graph_t& graph = graphs_[pick(graphs_.size())];
    graph = world_.capture(origin, [&] {
      std::array<std::size_t, 6> sizes{};
      std::ranges::generate(sizes, [&] { return any_size(); });
      const std::size_t sum = std::reduce(sizes.begin(), sizes.end());
      world_.gauges[memory_space_device].add(sum);
      ++world_.graphs;
      world_.device->on_graph_release(origin, [&world = world_, sum] {
        world.gauges[memory_space_device].held -= sum;
        --world.graphs;
      });
      world_.follow(branch, origin);
      for (const std::size_t bytes : sizes) {
        const stream_t& stream = pick(2) == 0 ? origin : branch;
        stream.free(stream.written(bytes, 0));
      }
      world_.follow(origin, branch);
    });
    graph(branch);
  }

  world_t& world_;
  std::mt19937 random_;
  std::array<place_t, streams_each> places_;
  std::array<rig_t::graph_t, 8> graphs_;
  std::size_t done_ = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(a_long_run_holds_its_bound_and_the_hosts_memory_flat, world_t) {
  constexpr std::size_t rounds = 10;
  const std::size_t operations = on_gpu() ? 200'000 : 10'000'000;
  const misuse_log_t log;
  std::vector<std::size_t> host_bytes;
  std::barrier round_end(thread_count, [&]() noexcept {
    device->drain();
    host_bytes.push_back(host_bytes_in_use());
  });
  in_threads(thread_count, [&](unsigned thread) {
    const std::shared_ptr<void> leave(nullptr, [&](void* /*none*/) { round_end.arrive_and_drop(); });
    device->run_on_device([&] {
      worker_t worker(*this, thread);
      for (std::size_t round = 0; round < rounds; ++round) {
        worker.run(operations / rounds / thread_count);
        round_end.arrive_and_wait();
      }
    });
  });
  finish();
  for (const auto& [block, event] : mail) {
    pool.free(block.data, block.space, nullptr);
    device->destroy_event(event);
  }

  BOOST_TEST(wrong_blocks == 0);
  BOOST_TEST(log.messages.empty());
  for (const auto space : {memory_space_device, memory_space_host}) {
    BOOST_TEST(pool.stats(space).peak_reserved <= bound(gauges[space].peak));
    BOOST_TEST(pool.stats(space).live == 0);
  }
  const auto half = [&](std::size_t first) { return std::span(host_bytes).subspan(first, rounds / 2); };
  BOOST_TEST(std::ranges::min(half(rounds / 2).last(2)) <= std::ranges::max(half(0)) + 8 * mib);
  BOOST_TEST(eventually([&] {
    pool.trim();
    return graphs == 0 && pool.stats(memory_space_device).reserved == 0;
  }));
}
