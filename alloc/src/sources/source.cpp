#include "sources/source.hpp"

#include <array>
#include <utility>

#include <gantry/context/detail/block_registry.hpp>
#include <gantry/context/error.hpp>
#include <gantry/context/misuse.hpp>

#include "order/holders.hpp"
#include "order/quarantine.hpp"
#include "order/retirement.hpp"
#include "spaces.hpp"
#include "tally.hpp"

namespace gantry::detail {
namespace {

/// What outlives a source while a graph holds one of its blocks.
struct holdings_t {
  explicit holdings_t(std::unique_ptr<provider_t> source) : provider(std::move(source)) {}

  void count_release(std::size_t bytes, memory_space_t space) {
    tallies[space].now_reserved(tallies[space].reserved - bytes);
  }

  void collect() {
    for (const memory_space_t space : all_spaces) {
      freed[space].collect([&](range_t block) {
        provider->release(pointer_to(block.begin), block.size, space);
        count_release(block.size, space);
      });
    }
  }

  void drain(std::unique_lock<std::mutex>* lock, cudaStream_t caller) {
    for (quarantine_t& quarantine : freed) quarantine.wait(lock, caller);
    collect();
  }

  std::unique_ptr<provider_t> provider;
  backend_t& backend = provider->backend();
  stream_order_t order{backend};
  std::array<quarantine_t, all_spaces.size()> freed{{{backend, order}, {backend, order}, {backend, order}}};
  std::array<tally_t, all_spaces.size()> tallies;
};

class source_t final : public allocator_t {
 public:
  explicit source_t(std::unique_ptr<provider_t> provider)
      : held_(std::make_shared<holdings_t>(std::move(provider))) {}

  ~source_t() override {
    retire([held = held_, leaks = blocks_.entries()]() mutable {
      const fences_t fences = held->order.abandon();
      for (const auto& leak : std::exchange(leaks, {})) {
        held->freed[leak.space].add({{address_of(leak.block), leak.bytes}}, fences);
      }
      held->drain(nullptr, nullptr);
      return std::ranges::all_of(held->freed, &quarantine_t::empty);
    });
  }

  void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    if (bytes == 0) return nullptr;
    stream = canonical(stream);
    tally_t& tally = held_->tallies[index_of(space)];
    std::unique_lock lock(mutex_);
    const bool capturing = held_->backend.is_capturing(stream);
    if (!capturing) held_->collect();

    void* block = nullptr;
    if (bytes <= max_block_bytes) {
      const auto acquire = [&] {
        return held_->provider->acquire(bytes, space, capturing ? nullptr : stream);
      };
      const auto retry = [&] {
        lock.unlock();
        if (!capturing) resume_retirements();
        lock.lock();
        held_->drain(&lock, stream);
        return acquire();
      };
      holders_t holders;
      block = acquire();
      if (block == nullptr) block = retry();
      if (block == nullptr && !holders.empty() && held_->order.may_wait_for_device(stream)) {
        lock.unlock();
        const bool waited = holders.wait(held_->backend);
        lock.lock();
        if (waited) block = retry();
      }
    }
    if (block == nullptr)
      throw out_of_memory_t(space, {bytes, tally.live, tally.reserved, held_->backend.free_bytes()});

    tally.now_reserved(tally.reserved + bytes);
    try {
      if (capturing) held_->order.note_captured(address_of(block), stream, true);
    } catch (const std::exception&) {
      held_->freed[space].add({{address_of(block), bytes}}, {});
      throw;
    }
    tally.add(bytes);
    blocks_.add(block, bytes, space);
    return block;
  }

  void free(void* block, memory_space_t space, cudaStream_t stream) noexcept override try {
    const auto entry = block == nullptr ? std::nullopt : blocks_.remove(block, space);
    if (!entry) return;
    stream = canonical(stream);
    std::unique_lock lock(mutex_);
    held_->tallies[space].live -= entry->bytes;
    const bool eager = is_surely_eager(held_->backend, stream);
    if (eager && !held_->order.has_notes(address_of(block)) &&
        held_->provider->release_on(block, entry->bytes, space, stream)) {
      held_->count_release(entry->bytes, space);
      return;
    }
    const fences_t fences = held_->order.fences_for(address_of(block), stream);
    held_->freed[space].add({{address_of(block), entry->bytes}}, fences);
    if (!eager) return;
    // If CUDA fails, the block stays in quarantine for a later call.
    attempt([&] {
      held_->order.wait(fences, &lock, stream);
      held_->collect();
    });
  } catch (const std::exception& error) {
    report_misuse(error.what());
  }

  bool record_use(void* block, memory_space_t space, cudaStream_t stream) override {
    if (block == nullptr) return true;
    if (!blocks_.contains(block, space)) refuse_use(block, space);
    const std::scoped_lock lock(mutex_);
    held_->order.note_use(address_of(block), canonical(stream));
    return true;
  }

  void attach(cudaStream_t stream) override {
    const std::scoped_lock lock(mutex_);
    held_->order.attach(canonical(stream));
  }

  void detach(cudaStream_t stream) noexcept override {
    const std::scoped_lock lock(mutex_);
    held_->order.detach(canonical(stream));
  }

  void trim() override {
    resume_retirements();
    std::unique_lock lock(mutex_);
    held_->drain(&lock, nullptr);
    held_->provider->trim();
  }

  allocator_stats_t stats(memory_space_t space) override {
    const std::scoped_lock lock(mutex_);
    allocator_stats_t stats = held_->tallies[index_of(space)];
    held_->provider->amend(stats, space);
    return stats;
  }

  std::optional<int> device() const override { return held_->backend.device(); }

 private:
  std::mutex mutex_;
  std::shared_ptr<holdings_t> held_;
  block_registry_t blocks_;
};

}  // namespace

std::shared_ptr<allocator_t> make_source(std::unique_ptr<provider_t> provider) {
  return std::make_shared<source_t>(std::move(provider));
}

}  // namespace gantry::detail
