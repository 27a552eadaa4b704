#include "sources/source.hpp"

#include <array>
#include <deque>
#include <unordered_map>
#include <utility>

#include <gantry/context/detail/block_registry.hpp>
#include <gantry/context/misuse.hpp>

#include "order/core.hpp"
#include "order/quarantine.hpp"
#include "spaces.hpp"
#include "tally.hpp"

namespace gantry::detail {
namespace {

struct source_core_t final : core_t {
  explicit source_core_t(std::unique_ptr<provider_t> given)
      : core_t(given->shared_backend()), provider(std::move(given)) {
    for (const memory_space_t space : all_spaces) {
      freed.emplace_back(order, [this, space](range_t block) {
        provider->release(pointer_to(block.begin), block.size, space);
        count_release(block.size, space);
      });
    }
  }

  void count_release(std::size_t bytes, memory_space_t space) {
    tallies[space].now_reserved(tallies[space].reserved - bytes);
  }

  address_t take(const request_t& request, effort_t effort, lock_t& lock) override {
    tally_t& tally = tallies[index_of(request.space)];
    if (request.bytes > max_block_bytes) return 0;
    const bool capturing = backend->is_capturing(request.stream);
    uses_t born = order.first_use(request.stream, capturing);
    for (quarantine_t& quarantine : freed) {
      if (effort != effort_t::no_wait) {
        quarantine.wait_for_all(effort == effort_t::wait ? &lock : nullptr);
      } else if (!capturing) {
        quarantine.collect(key_of(request.stream), 2);
      }
    }
    void* const block = provider->acquire(request.bytes, request.space, capturing ? nullptr : request.stream);
    if (block == nullptr) return 0;
    tally.now_reserved(tally.reserved + request.bytes);
    tally.add(request.bytes);
    blocks.add(block, request.bytes, request.space);
    uses[block] = std::move(born);
    return address_of(block);
  }

  uses_t take_uses(void* block) { return std::move(uses.extract(block).mapped()); }

  void free(const block_registry_t::entry_t& entry, cudaStream_t stream) {
    lock_t lock(mutex);
    tallies[entry.space].live -= entry.bytes;
    quarantine_t& quarantine = freed[entry.space];
    uses_t known = take_uses(entry.block);
    const bool eager = is_surely_eager(*backend, stream);
    if (eager && known.fences.empty() &&
        provider->release_on(entry.block, entry.bytes, entry.space, stream)) {
      count_release(entry.bytes, entry.space);
      return;
    }
    const fences_t fences = order.last_use(std::move(known), stream);
    quarantine.add({{address_of(entry.block), entry.bytes}}, fences);
    if (!eager) return;
    // If CUDA fails, the block stays in quarantine for a later call.
    attempt([&] {
      order.wait(fences, &lock);
      quarantine.collect();
    });
  }

  void give_back(lock_t* lock) override {
    for (quarantine_t& quarantine : freed) quarantine.wait_for_all(lock);
    provider->trim();
  }

  void abandon(const fence_ptr_t& fence) override {
    for (const auto& leak : blocks.entries()) {
      fences_t fences = take_uses(leak.block).fences;
      fences.push_back(fence);
      freed[leak.space].add({{address_of(leak.block), leak.bytes}}, std::move(fences));
    }
  }

  bool close() override { return std::ranges::all_of(freed, &quarantine_t::empty); }

  std::size_t graph_bytes() const override {
    std::size_t bytes = 0;
    for (const quarantine_t& quarantine : freed) bytes += quarantine.graph_bytes();
    return bytes;
  }

  allocator_stats_t stats(memory_space_t space) override {
    allocator_stats_t stats = tallies[index_of(space)];
    provider->amend(stats, space);
    return stats;
  }

  std::unique_ptr<provider_t> provider;
  block_registry_t blocks;
  std::unordered_map<void*, uses_t> uses;
  std::deque<quarantine_t> freed;  // By space.
  std::array<tally_t, all_spaces.size()> tallies;
};

class source_t final : public allocator_t {
 public:
  explicit source_t(std::unique_ptr<provider_t> provider)
      : core_(core_t::enrol(std::make_shared<source_core_t>(std::move(provider)))) {}

  void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    return bytes == 0 ? nullptr : core_->alloc({bytes, space, canonical(stream)});
  }

  void free(void* block, memory_space_t space, cudaStream_t stream) noexcept override try {
    const auto entry = block == nullptr ? std::nullopt : core_->blocks.remove(block, space);
    if (entry) core_->free(*entry, canonical(stream));
  } catch (const std::exception& error) {
    report_misuse(error.what());
  }

  bool record_use(void* block, memory_space_t space, cudaStream_t stream) override {
    if (block == nullptr) return true;
    if (!core_->blocks.contains(block, space)) refuse_use(block, space);
    const std::scoped_lock lock(core_->mutex);
    core_->order.declare_use(core_->uses.at(block), canonical(stream));
    return true;
  }

  void attach(cudaStream_t stream) override {
    const std::scoped_lock lock(core_->mutex);
    core_->order.attach(canonical(stream));
  }

  void detach(cudaStream_t stream) noexcept override {
    const std::scoped_lock lock(core_->mutex);
    core_->order.detach(canonical(stream));
  }

  void trim() override { core_->trim(); }

  allocator_stats_t stats(memory_space_t space) override {
    const std::scoped_lock lock(core_->mutex);
    return core_->stats(space);
  }

  std::optional<int> device() const override { return core_->backend->device(); }

 private:
  std::shared_ptr<source_core_t> core_;
};

}  // namespace

std::shared_ptr<allocator_t> make_source(std::unique_ptr<provider_t> provider) {
  return std::make_shared<source_t>(std::move(provider));
}

}  // namespace gantry::detail
