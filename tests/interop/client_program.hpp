#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "alloc/rig.hpp"
#include "framework_pools.hpp"

namespace gantry::test {

/// A random program of all three clients that is right on the libraries' own allocators. Its streams come
/// and go, and it waits for an undeclared use only after the library's next allocation.
class client_program_t {
 public:
  client_program_t(sim::device_t& simulator, detail::framework_pools_t& pools, cudaStream_t foreign,
                   unsigned seed)
      : simulator_(simulator), pools_(pools), foreign_(foreign), random_(seed) {
    while (owners_.size() < 5) add_owner();
  }

  void step() {
    const std::size_t choice = below(100);
    if (choice < 35 && blocks_.size() < 24) {
      alloc();
    } else if (choice < 65 && !blocks_.empty()) {
      free();
    } else if (choice < 90 && !blocks_.empty()) {
      use(blocks_[below(blocks_.size())]);
    } else if (choice < 95) {
      simulator_.advance(any_owner()->stream, 4);
    } else if (choice < 99) {
      owners_.pop_front();
      add_owner();
    } else if (below(4) == 0) {
      pools_.trim();
    }
  }

  void end() {
    while (!blocks_.empty()) free();
  }

 private:
  using client_t = detail::client_t;
  using event_t = std::shared_ptr<CUevent_st>;
  /// A stream, and what each library has yet to make it wait for.
  struct owner_t {
    cudaStream_t stream;
    std::map<client_t, std::vector<event_t>> late_waits;
  };
  struct block_t {
    void* address;
    std::size_t bytes;
    client_t client;
    std::weak_ptr<owner_t> owner;
    std::vector<std::shared_ptr<owner_t>> must_outlive;
    std::vector<event_t> undeclared;
  };

  std::size_t below(std::size_t count) { return random_() % count; }
  std::shared_ptr<owner_t> any_owner() { return owners_[below(owners_.size())]; }

  void add_owner() {
    owners_.emplace_back(new owner_t{simulator_.create_stream(), {}}, [this](const owner_t* owner) {
      simulator_.destroy_stream(owner->stream);
      delete owner;
    });
  }

  void alloc() {
    const auto owner = any_owner();
    const client_t client = std::array{client_t::c, client_t::cupy, client_t::torch}[below(3)];
    const std::size_t bytes = 1 + below(below(2) == 0 ? mib : 64 * mib);
    void* const address = pools_.alloc(bytes, {0, owner->stream}, client);
    for (const event_t& event : std::exchange(owner->late_waits[client], {}))
      simulator_.enqueue_wait(owner->stream, event.get());
    simulator_.claim(address, bytes, owner->stream);
    simulator_.touch(address, bytes, owner->stream);
    blocks_.push_back({address, bytes, client, owner, {client == client_t::c ? owner : nullptr}, {}});
  }

  void use(block_t& block) {
    const auto owner = any_owner();
    cudaStream_t const user = below(4) == 0 ? foreign_ : owner->stream;
    simulator_.touch(block.address, block.bytes, user);
    if (block.client == client_t::c || below(3) == 0) {
      pools_.record_stream(block.address, user);
      block.must_outlive.push_back(owner);
    } else {
      block.undeclared.emplace_back(simulator_.create_event_for(user),
                                    std::bind_front(&sim::device_t::destroy_event, &simulator_));
      simulator_.record(block.undeclared.back().get(), user);
    }
  }

  void free() {
    std::swap(blocks_[below(blocks_.size())], blocks_.back());
    const block_t& block = blocks_.back();
    const auto owner = block.owner.lock();
    if (owner) std::ranges::copy(block.undeclared, std::back_inserter(owner->late_waits[block.client]));
    pools_.free(block.address, block.client, [&](const auto& /*block*/) { return owner != nullptr; });
    blocks_.pop_back();
  }

  sim::device_t& simulator_;
  detail::framework_pools_t& pools_;
  cudaStream_t foreign_;
  std::mt19937 random_;
  std::deque<std::shared_ptr<owner_t>> owners_;
  std::vector<block_t> blocks_;
};

}  // namespace gantry::test
