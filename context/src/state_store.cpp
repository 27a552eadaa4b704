#include "state_store.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/detail/tile_state.hpp>

namespace gantry::detail {
namespace {

template <memory_space_t space>
words_t<space> alloc_words(std::size_t count) {
  const std::size_t bytes = count * sizeof(std::uint64_t);
  return with_room([&] {
    words_t<space> words(static_cast<std::uint64_t*>(runtime_alloc(bytes, space)));
    if (!words) throw out_of_memory_t(space, {.requested = bytes, .device_free = device_free_bytes()});
    return words;
  });
}

std::uint64_t& ended_blocks(const standing_state_t& state) {
  return state.pinned.get()[tile_words_t::mailbox_words];
}

bool is_known_idle(const standing_state_t& state) {
  return std::atomic_ref(ended_blocks(state)).load(std::memory_order_acquire) == state.launched_blocks;
}

}  // namespace

state_store_t& state_store_t::current() {
  struct stores_t {
    std::mutex mutex;
    std::map<unsigned long long, state_store_t> by_context;
  };
  const unsigned long long id = driver_context_id();
  auto& stores = immortal<stores_t>();
  const std::scoped_lock lock(stores.mutex);
  return stores.by_context[id];
}

cudaStream_t state_store_t::own_stream() {
  if (!stream_) stream_ = make_stream(cudaStreamNonBlocking);
  return stream_.get();
}

/// The stream cannot be asked, as it may be gone. So the blocks that have ended count themselves on the
/// device, and a false answer here sends for that count, for the next call to find.
bool state_store_t::is_idle(const standing_state_t& state) {
  if (is_known_idle(state)) return true;
  check(cudaMemcpyAsync(&ended_blocks(state), state.words.get() + tile_words_t::ended_word,
                        sizeof(std::uint64_t), cudaMemcpyDeviceToHost, own_stream()),
        "cudaMemcpyAsync");
  return false;
}

std::unique_ptr<standing_state_t> state_store_t::take() {
  constexpr std::size_t most_asked = 8;
  const relaxed_capture_t relaxed;
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<standing_state_t> found;
  for (std::size_t left = std::min(returned_.size(), most_asked); left > 0; --left) {
    if (is_idle(*returned_.front()) && !found) {
      found = std::move(returned_.front());
    } else {
      returned_.push_back(std::move(returned_.front()));
    }
    returned_.pop_front();
  }
  if (!found) {
    found = std::make_unique<standing_state_t>(
        standing_state_t{.store = this,
                         .words = alloc_words<memory_space_device>(tile_words_t::standing_words),
                         .pinned = alloc_words<memory_space_host>(tile_words_t::mailbox_words + 1)});
    ended_blocks(*found) = 0;
  }
  ++lent_;
  return found;
}

void state_store_t::put(std::unique_ptr<standing_state_t> state) noexcept try {
  std::unique_lock lock(mutex_);
  returned_.push_back(std::move(state));
  if (--lent_ > 0) return;
  const device_guard_t guard(device_);
  if (legacy_is_barred()) return;
  const states_t states = std::exchange(returned_, {});
  lock.unlock();
  trim();
} catch (const std::exception&) {
  return;  // The device has failed or the process is ending, and the memory goes with it.
}

std::uint64_t* state_store_t::lend_to_graph(std::size_t capacity, cudaStream_t stream) {
  std::unique_lock lock(graph_mutex_);
  auto kept = graph_states_.extract(capacity);
  lock.unlock();
  auto words = kept ? std::move(kept.mapped()) : alloc_words<memory_space_device>(capacity);
  if (!kept) {
    // A copy, since a memset would have to wait for a free SM.
    const std::vector<std::uint64_t> zeros(capacity);
    const relaxed_capture_t relaxed;
    const std::scoped_lock held(mutex_);
    check(cudaMemcpyAsync(words.get(), zeros.data(), capacity * sizeof(std::uint64_t), cudaMemcpyHostToDevice,
                          own_stream()),
          "cudaMemcpyAsync");
    check(cudaStreamSynchronize(own_stream()), "cudaStreamSynchronize");
  }

  std::uint64_t* const lent = words.release();
  const auto take_back = [this, capacity, lent] {
    const std::scoped_lock held(graph_mutex_);
    graph_states_.emplace(capacity, lent);
  };
  try {
    on_graph_release(stream, take_back);
  } catch (...) {
    take_back();
    throw;
  }
  return lent;
}

void state_store_t::trim() {
  constexpr std::size_t spares = 4;
  if (legacy_is_barred()) return;
  const relaxed_capture_t relaxed;
  // These two are freed last, with no lock held.
  states_t idle;
  graph_states_t unused;
  {
    const std::scoped_lock lock(graph_mutex_);
    unused.swap(graph_states_);
  }
  const std::scoped_lock lock(mutex_);
  if (returned_.size() <= spares) return;
  for (const auto& state : returned_) is_idle(*state);
  check(cudaStreamSynchronize(own_stream()), "cudaStreamSynchronize");
  for (auto& state : std::exchange(returned_, {}))
    (is_known_idle(*state) && returned_.size() >= spares ? idle : returned_).push_back(std::move(state));
}

void trim_tile_states(int device) {
  const device_guard_t guard(device);
  state_store_t::current().trim();
}

}  // namespace gantry::detail
