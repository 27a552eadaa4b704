#include <gantry/context/workspace.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <limits>
#include <map>
#include <mutex>
#include <vector>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/handles.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/detail/runtime_memory.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>

namespace gantry {
namespace detail {
namespace {

template <memory_space_t space>
struct free_in_t {
  void operator()(std::uint64_t* words) const noexcept { runtime_free(words, space); }
};

template <memory_space_t space>
using words_t = std::unique_ptr<std::uint64_t, free_in_t<space>>;

template <memory_space_t space>
words_t<space> alloc_words(std::size_t count) {
  const std::size_t bytes = count * sizeof(std::uint64_t);
  words_t<space> words(static_cast<std::uint64_t*>(runtime_alloc(bytes, space)));
  if (!words) throw out_of_memory_t(space, {.requested = bytes, .device_free = device_free_bytes()});
  return words;
}

constexpr std::uint32_t last_epoch = std::numeric_limits<std::uint32_t>::max();

}  // namespace

struct workspace_storage_t {
  words_t<memory_space_device> words = alloc_words<memory_space_device>(workspace_t::device_words);
  words_t<memory_space_host> mailbox = alloc_words<memory_space_host>(workspace_t::mailbox_words);
  unique_event_t released = make_event(cudaEventDisableTiming);
  std::uint32_t epoch = last_epoch;  // So the first use clears the words.
};

/// The storage of a device's dead workspaces, kept while any other lives: cudaFree would wait for the device.
class workspace_shelf_t {
 public:
  static std::shared_ptr<workspace_shelf_t> of(int device) {
    struct shelves_t {
      std::mutex mutex;
      std::map<int, std::weak_ptr<workspace_shelf_t>> by_device;
    };
    auto& shelves = immortal<shelves_t>();
    const std::scoped_lock lock(shelves.mutex);
    auto shelf = shelves.by_device[device].lock();
    if (!shelf) shelves.by_device[device] = shelf = std::make_shared<workspace_shelf_t>();
    return shelf;
  }

  std::unique_ptr<workspace_storage_t> take() {
    std::unique_lock lock(mutex_);
    const auto idle = std::ranges::find_if(
        stored_, [](const auto& storage) { return succeeded(cudaEventQuery(storage->released.get())); });
    if (idle == stored_.end()) {
      lock.unlock();
      return std::make_unique<workspace_storage_t>();
    }
    auto storage = std::move(*idle);
    stored_.erase(idle);
    return storage;
  }

  void put(std::unique_ptr<workspace_storage_t> storage) {
    const std::scoped_lock lock(mutex_);
    stored_.push_back(std::move(storage));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<workspace_storage_t>> stored_;
};

}  // namespace detail

workspace_t::workspace_t(int device, cudaStream_t stream)
    : device_(device), stream_(stream), shelf_(detail::workspace_shelf_t::of(device)) {
  const device_guard_t guard(device_);
  const detail::relaxed_capture_t relaxed;
  storage_ = shelf_->take();
}

workspace_t::~workspace_t() {
  try {
    const device_guard_t guard(device_);
    // An event recorded in a capture would say nothing of the stream's earlier work.
    if (is_capturing(stream_) || (detail::is_legacy(stream_) && detail::legacy_is_barred())) return;
    check(cudaEventRecord(storage_->released.get(), stream_), "cudaEventRecord");
    shelf_->put(std::move(storage_));
  } catch (const std::exception&) {
    storage_.reset();  // The device has failed or the process is ending.
  }
}

bool workspace_t::serves(cudaStream_t stream) const { return stream == stream_ && !is_capturing(stream); }

std::uint64_t* workspace_t::words() const noexcept { return storage_->words.get(); }

std::uint64_t* workspace_t::mailbox() const noexcept { return storage_->mailbox.get(); }

std::uint32_t workspace_t::next_epoch() {
  if (storage_->epoch == detail::last_epoch) {
    check(cudaMemsetAsync(words(), 0, device_words * sizeof(std::uint64_t), stream_), "cudaMemsetAsync");
    std::fill_n(mailbox(), mailbox_words, 0);  // No mail is under way: its sender waits for it.
    storage_->epoch = 0;
  }
  return ++storage_->epoch;
}

void workspace_t::skip_epochs(std::uint32_t count) noexcept {
  storage_->epoch += std::min(count, detail::last_epoch - storage_->epoch);
}

void workspace_t::await_mail(std::size_t words, std::uint32_t epoch) const {
  const auto arrived = [&] {
    return std::all_of(mailbox(), mailbox() + words, [&](std::uint64_t& word) {
      return std::atomic_ref(word).load(std::memory_order_acquire) >> 32 == epoch;
    });
  };
  // Polling beats a synchronize by microseconds. A longer wait is left to the driver, which ensures
  // progress, reports faults and follows the process's choice to spin or sleep.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (std::chrono::steady_clock::now() < deadline) {
    if (arrived()) return;
  }
  const detail::relaxed_capture_t relaxed;
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
}

}  // namespace gantry
