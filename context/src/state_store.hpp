#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <gantry/context/detail/handles.hpp>
#include <gantry/context/detail/runtime_memory.hpp>

namespace gantry::detail {

template <memory_space_t space>
struct free_in_t {
  void operator()(std::uint64_t* words) const noexcept { runtime_free(words, space); }
};
template <memory_space_t space>
using words_t = std::unique_ptr<std::uint64_t, free_in_t<space>>;

class state_store_t;

/// The tile state that the eager launches of one workspace on one stream share.
struct standing_state_t {
  state_store_t* store;
  words_t<memory_space_device> words;
  words_t<memory_space_host> pinned;  ///< The mailbox, and then the last copy of the count of ended blocks.
  unsigned long long stream_id = 0;
  std::uint64_t launched_blocks = 0;
  bool cleared = false;
};

/// Lends out the tile states of one driver context, and keeps those that come back, since cudaFree waits for
/// the device. Thread-safe, and never destroyed.
class state_store_t {
 public:
  /// That of the current driver context. A device that was reset gets a new one.
  static state_store_t& current();

  /// One that no queued work uses. It never waits.
  std::unique_ptr<standing_state_t> take();
  /// Launches that use it may still be queued, on a stream that may be gone. The last one back frees all.
  void put(std::unique_ptr<standing_state_t> state) noexcept;

  /// `capacity` clean words that stay with the graph being captured on `stream`.
  std::uint64_t* lend_to_graph(std::size_t capacity, cudaStream_t stream);

  /// Frees what is idle, but for a few. It may wait for the device.
  void trim();

 private:
  using states_t = std::deque<std::unique_ptr<standing_state_t>>;
  using graph_states_t = std::multimap<std::size_t, words_t<memory_space_device>>;  // By capacity.

  bool is_idle(const standing_state_t& state);
  cudaStream_t own_stream();

  int device_ = resolve_device(current_device);
  std::mutex mutex_;
  std::size_t lent_ = 0;
  states_t returned_;
  unique_stream_t stream_;
  /// A graph's callback takes only this, which is never held over a CUDA call.
  std::mutex graph_mutex_;
  graph_states_t graph_states_;
};

}  // namespace gantry::detail
