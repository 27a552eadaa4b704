#include <array>
#include <mutex>
#include <string>

#include <gantry/alloc/adaptors.hpp>
#include <gantry/alloc/pool.hpp>
#include <gantry/context/detail/block_registry.hpp>

#include "spaces.hpp"
#include "tally.hpp"

namespace gantry {
namespace {

class counting_adaptor_t final : public adaptor_t {
 public:
  counting_adaptor_t(std::shared_ptr<allocator_t> upstream, std::size_t limit)
      : adaptor_t(std::move(upstream)), limit_(limit) {}

  void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    if (bytes == 0) return nullptr;
    account_t& account = accounts_[detail::index_of(space)];
    std::unique_lock lock(mutex_);
    if (limit_ != no_limit && bytes > limit_ - account.tally.live - account.promised) {
      lock.unlock();
      refuse(bytes, space);
    }
    account.promised += bytes;
    lock.unlock();

    void* block = nullptr;
    try {
      block = adaptor_t::alloc(bytes, space, stream);
    } catch (...) {
      lock.lock();
      account.promised -= bytes;
      throw;
    }
    lock.lock();
    account.promised -= bytes;
    account.tally.add(bytes);
    blocks_.add(block, bytes, space);
    return block;
  }

  void free(void* block, memory_space_t space, cudaStream_t stream) noexcept override {
    const auto entry = block == nullptr ? std::nullopt : blocks_.remove(block, space);
    if (!entry) return;
    adaptor_t::free(block, space, stream);
    const std::scoped_lock lock(mutex_);
    accounts_[space].tally.live -= entry->bytes;
  }

  allocator_stats_t stats(memory_space_t space) override {
    allocator_stats_t stats = adaptor_t::stats(space);
    const std::scoped_lock lock(mutex_);
    const detail::tally_t& own = accounts_[detail::index_of(space)].tally;
    stats.live = own.live;
    stats.peak_live = own.peak_live;
    stats.allocations = own.allocations;
    // An upstream that does not count still holds the live blocks.
    stats.reserved = std::max(stats.reserved, own.live);
    stats.peak_reserved = std::max(stats.peak_reserved, own.peak_live);
    return stats;
  }

 private:
  struct account_t {
    detail::tally_t tally;
    std::size_t promised = 0;  // To calls that are now in the upstream, where no lock is held.
  };

  [[noreturn]] void refuse(std::size_t bytes, memory_space_t space) {
    const allocator_stats_t now = stats(space);
    throw out_of_memory_t(space, {bytes, now.live, now.reserved, device_free()},
                          "the limit on live bytes is " + std::to_string(limit_));
  }

  std::size_t device_free() const {
    return device_count() > 0 ? backend_ref_t(device().value_or(current_device))->free_bytes() : 0;
  }

  std::size_t limit_;
  std::mutex mutex_;
  std::array<account_t, detail::all_spaces.size()> accounts_;
  detail::block_registry_t blocks_;
};

}  // namespace

std::shared_ptr<allocator_t> with_statistics(std::shared_ptr<allocator_t> upstream) {
  return with_limit(std::move(upstream), no_limit);
}

std::shared_ptr<allocator_t> with_limit(std::shared_ptr<allocator_t> upstream, std::size_t bytes) {
  return std::make_shared<counting_adaptor_t>(std::move(upstream), bytes);
}

}  // namespace gantry
