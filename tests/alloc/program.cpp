#include "program.hpp"

#include <algorithm>
#include <map>
#include <random>

#include <gantry/alloc/pool.hpp>

#include "rig.hpp"

namespace gantry::test {
namespace {

class program_t {
 public:
  program_t(const subject_t& subject, std::shared_ptr<sim::device_t> device, unsigned seed,
            std::optional<int> failing_call)
      : subject_(subject), device_(std::move(device)), allocator_(subject.make(device_)), random_(seed) {
    device_->before_call = [this, failing_call](std::string_view call) {
      require(!in_allocator_ || call != "synchronize_device", "a wait could have ruined a capture");
      if (in_allocator_ && verdict_.driver_calls++ == failing_call)
        throw cuda_error_t(cudaErrorUnknown, "injected");
    };
    streams_ = {{cudaStreamLegacy, true}, {cudaStreamPerThread, false}};
    for (const bool attached : {true, true, true, false})
      streams_.push_back({device_->create_stream(), attached});
    for (const stream_t& stream : streams_) attach(stream);
  }

  void step() {
    using action_t = void (program_t::*)(stream_t&);
    constexpr std::array<action_t, 12> actions{
        &program_t::allocate, &program_t::free_one,       &program_t::advance, &program_t::hand_over,
        &program_t::share,    &program_t::toggle_capture, &program_t::launch,  &program_t::destroy_graph,
        &program_t::replace,  &program_t::trim,           &program_t::branch,  &program_t::share_abroad};
    (this->*actions[weights_(random_)])(streams_[pick(streams_.size())]);
  }

  verdict_t finish() {
    is_ending_ = true;
    for (stream_t& stream : streams_) {
      free_all(stream);
      end_capture(stream);
    }
    device_->synchronize(foreign_);
    device_->destroy_stream(foreign_);
    const bool graphs_outlive = pick(2) == 0;
    if (!graphs_outlive) check_capacity();
    for (const memory_space_t space : {memory_space_device, memory_space_host, memory_space_managed}) {
      require(allocator_->stats(space).live == 0, "bytes are live at the end");
    }
    for (stream_t& stream : streams_) retire(stream);
    call([&] { allocator_.reset(); });
    device_->before_call = nullptr;

    for (const auto graph : graphs_) device_->launch(graph, cudaStreamLegacy);
    destroy_graphs();
    pool_t({}, device_).trim();  // This winds up dead allocators.
    require(device_->resources() == 0, "something leaked");
    for (const std::string& fault : device_->faults()) verdict_.faults.push_back(fault);
    return verdict_;
  }

 private:
  struct block_t {
    char* data;
    std::size_t bytes;
    memory_space_t space;
    sim::device_t::graph_id_t capture;
    bool has_moved = false;
    std::shared_ptr<void> charge = nullptr;
  };
  struct stream_t {
    cudaStream_t handle;
    bool attached;
    sim::device_t::graph_id_t capture = 0;
    std::vector<block_t> blocks = {};  // NOLINT(readability-redundant-member-init)
  };

  std::size_t pick(std::size_t count) { return random_() % count; }
  static bool is_built_in(const stream_t& stream) {
    return stream.handle == cudaStreamLegacy || stream.handle == cudaStreamPerThread;
  }

  void require(bool holds, const char* fault) {
    if (!holds) verdict_.faults.emplace_back(fault);
  }

  /// Calls the allocator, and again if the injected failure came through. False if memory ran out.
  bool call(const std::function<void()>& work) {
    in_allocator_ = true;
    bool done = true;
    try {
      try {
        work();
      } catch (const cuda_error_t&) {
        work();
      }
    } catch (const out_of_memory_t&) {
      done = false;
      ++verdict_.shortages;
      require(subject_.capacity != 0, "memory ran out on a roomy device");
    }
    in_allocator_ = false;
    return done;
  }

  void attach(const stream_t& stream) {
    if (stream.attached) call([&] { allocator_->attach(stream.handle); });
  }

  void retire(stream_t& stream) {
    if (stream.attached) call([&] { allocator_->detach(stream.handle); });
    end_capture(stream);
    if (!is_built_in(stream)) device_->destroy_stream(stream.handle);
  }

  void allocate(stream_t& stream) {
    block_t block{nullptr, 1 + pick(std::size_t{1} << (8 + pick(17))), memory_space_device, stream.capture};
    if (pick(6) == 0) block.space = pick(2) == 0 ? memory_space_host : memory_space_managed;
    if (!call([&] {
          block.data = static_cast<char*>(allocator_->alloc(block.bytes, block.space, stream.handle));
        }))
      return;

    for (const stream_t& any : streams_) {
      const auto overlaps = [&](const block_t& other) {
        return block.data < other.data + other.bytes && other.data < block.data + block.bytes;
      };
      require(std::ranges::none_of(any.blocks, overlaps), "two live blocks overlap");
    }
    const bool ordered = block.space == memory_space_device;
    device_->claim(block.data, block.bytes, ordered ? std::optional(stream.handle) : std::nullopt);
    device_->touch(block.data, block.bytes, stream.handle);
    block.charge = charge(block);
    tie_to_graph(block, stream);
    stream.blocks.push_back(block);
    require(!subject_.is_bounded || allocator_->stats(block.space).reserved <= bound(peaks_[block.space]),
            "the pool is over its bound");
  }

  /// Counts a block towards the peak until the last copy of the result is gone.
  std::shared_ptr<void> charge(const block_t& block) {
    const std::size_t bytes = detail::round_up(block.bytes, block_alignment);
    peaks_[block.space] = std::max(peaks_[block.space], held_[block.space] += bytes);
    return {nullptr, [&held = held_[block.space], bytes](void* /*none*/) { held -= bytes; }};
  }

  void tie_to_graph(const block_t& block, const stream_t& stream) {
    if (stream.capture == 0) return;
    device_->sim::device_t::on_graph_release(stream.handle, [charge = block.charge] {});
  }

  static block_t take(stream_t& stream, std::size_t index) {
    std::swap(stream.blocks[index], stream.blocks.back());
    block_t block = std::move(stream.blocks.back());
    stream.blocks.pop_back();
    return block;
  }

  void free_one(stream_t& stream) {
    if (!stream.blocks.empty()) free_block(stream, pick(stream.blocks.size()));
  }

  void free_block(stream_t& stream, std::size_t index) {
    const block_t block = take(stream, index);
    if (pick(2) == 0) device_->touch(block.data, block.bytes, stream.handle);
    tie_to_graph(block, stream);
    const bool may_wait_late =
        subject_.is_lenient && block.space == memory_space_device && stream.capture == 0;
    const stream_t* const user = may_wait_late ? &streams_[pick(streams_.size())] : nullptr;
    const bool waits_late = user != nullptr && user->capture == 0;
    if (waits_late) device_->touch(block.data, block.bytes, user->handle);
    call([&] { allocator_->free(block.data, block.space, stream.handle); });
    if (!waits_late) return;
    if (stream_t& third = streams_[pick(streams_.size())]; &third != &stream && !is_ending_ && pick(4) == 0)
      allocate(third);
    device_->follow(stream.handle, user->handle);
  }

  void free_all(stream_t& stream) {
    while (!stream.blocks.empty()) free_one(stream);
  }

  void advance(stream_t& stream) { device_->advance(stream.handle, pick(6)); }

  void hand_over(stream_t& from) {
    stream_t& to = streams_[pick(streams_.size())];
    if (from.blocks.empty() || from.capture != to.capture) return;
    device_->follow(to.handle, from.handle);
    const std::size_t index = pick(from.blocks.size());
    block_t& block = from.blocks[index];
    const bool is_older = from.capture != 0 && from.capture != block.capture;
    // A wait in a capture does not follow earlier work, so there an older block can only be let go.
    if (is_older && block.has_moved) return;
    block.has_moved = true;
    to.blocks.push_back(take(from, index));
    if (is_older) free_block(to, to.blocks.size() - 1);
  }

  void share(stream_t& owner) { share_with(owner, streams_[pick(streams_.size())]); }
  void share_abroad(stream_t& owner) { share_with(owner, {foreign_, false}); }

  void share_with(stream_t& owner, const stream_t& user) {
    if (owner.blocks.empty()) return;
    const block_t& block = owner.blocks[pick(owner.blocks.size())];
    device_->touch(block.data, block.bytes, user.handle);
    tie_to_graph(block, user);
    call([&] {
      require(allocator_->record_use(block.data, block.space, user.handle), "a use was not recorded");
    });
  }

  void toggle_capture(stream_t& stream) {
    if (stream.capture != 0) {
      if (pick(2) == 0) end_capture(stream);
    } else if (stream.handle != cudaStreamLegacy && pick(3) == 0) {
      device_->begin_capture(stream.handle);
      stream.capture = device_->capture_id(stream.handle);
      if (subject_.is_lenient && !stream.attached)
        announcements_[stream.capture] = pool_t::announce_capture();
    }
  }

  void end_capture(const stream_t& stream) {
    if (stream.capture == 0) return;
    graphs_.push_back(device_->end_capture(stream.handle));
    announcements_.erase(graphs_.back());
    for (stream_t& any : streams_) {
      if (any.capture == graphs_.back()) any.capture = 0;
    }
  }

  /// Forks another stream off a capture, or makes one that is in it wait for this one. It brings no blocks
  /// along.
  void branch(stream_t& from) {
    stream_t& to = streams_[pick(streams_.size())];
    if (from.capture == 0 || to.handle == cudaStreamLegacy || (to.capture != 0 && to.capture != from.capture))
      return;
    if (to.capture == 0) free_all(to);
    device_->follow(to.handle, from.handle);
    to.capture = from.capture;
  }

  void launch(stream_t& stream) {
    if (!graphs_.empty() && stream.capture == 0)
      device_->launch(graphs_[pick(graphs_.size())], stream.handle);
  }

  void destroy_graph(stream_t& /*stream*/) {
    if (graphs_.empty()) return;
    const auto graph = graphs_.begin() + pick(graphs_.size());
    device_->destroy_graph(*graph);
    graphs_.erase(graph);
  }

  void destroy_graphs() {
    while (!graphs_.empty()) destroy_graph(streams_[0]);
    device_->drain();
  }

  /// The new stream gets the dead one's handle, while the dead one's work goes on.
  void replace(stream_t& stream) {
    if (is_built_in(stream)) return;
    hand_over(stream);
    free_all(stream);
    retire(stream);
    stream = {device_->create_stream(), pick(4) != 0};
    attach(stream);
  }

  void trim(stream_t& /*stream*/) {
    if (!subject_.is_bounded) call([&] { allocator_->trim(); });
  }

  void check_capacity() {
    destroy_graphs();
    if (subject_.capacity == 0) return;
    void* all = nullptr;
    require(call([&] { all = allocator_->alloc(subject_.capacity, memory_space_device, nullptr); }),
            "a false shortage");
    allocator_->free(all, memory_space_device, nullptr);
  }

  const subject_t& subject_;
  std::array<std::size_t, 3> held_{};  // Live or a graph's, by space.
  std::array<std::size_t, 3> peaks_{};
  std::shared_ptr<sim::device_t> device_;
  std::shared_ptr<allocator_t> allocator_;
  cudaStream_t foreign_ = device_->create_foreign_stream();
  std::mt19937 random_;
  std::discrete_distribution<int> weights_{34, 32, 10, 7, 4, 5, 3, 4, 2, 1, 5, 1};
  std::vector<stream_t> streams_;
  std::vector<sim::device_t::graph_id_t> graphs_;
  std::map<sim::device_t::graph_id_t, std::shared_ptr<void>> announcements_;
  bool in_allocator_ = false;
  bool is_ending_ = false;
  verdict_t verdict_;
};

}  // namespace

verdict_t run_program(const subject_t& subject, const std::shared_ptr<sim::device_t>& device, unsigned seed,
                      int steps, std::optional<int> failing_call) {
  program_t program(subject, device, seed, failing_call);
  for (int i = 0; i < steps; ++i) program.step();
  return program.finish();
}

}  // namespace gantry::test
