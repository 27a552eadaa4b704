#include "rig.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <thread>

namespace gantry::test {

rig_t::rig_t()
    : simulator(on_gpu() ? nullptr : std::make_shared<sim::device_t>()),
      device(simulator ? backend_ref_t(simulator) : backend_ref_t()) {}

rig_t::~rig_t() {
  if (!simulator) {
    stall_.reset();
    BOOST_TEST(cudaDeviceSynchronize() == cudaSuccess);
    BOOST_TEST(cudaGetLastError() == cudaSuccess);
    return;
  }
  finish();
  pool_t({}, device).trim();  // This winds up dead allocators.
  for (const std::string& fault : simulator->faults()) BOOST_ERROR(fault);
  BOOST_TEST(simulator->resources() == 0);
}

void rig_t::stall(cudaStream_t stream, std::chrono::milliseconds limit) {
  if (simulator) {
    waits_before_stall_ = simulator->host_waits();
  } else {
    stall_.emplace(stream, limit);
  }
}

bool rig_t::is_stalled() const {
  return simulator ? simulator->host_waits() == waits_before_stall_ : stall_ && stall_->holding();
}

void rig_t::finish() {
  stall_.reset();
  device->synchronize_device();
}

void rig_t::write(void* block, std::size_t bytes, unsigned char value, cudaStream_t stream) const {
  if (simulator) {
    simulator->touch(block, bytes, stream);
  } else {
    check(cudaMemsetAsync(block, value, bytes, stream), "cudaMemsetAsync");
  }
}

void rig_t::copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) const {
  if (simulator) {
    simulator->touch(from, bytes, stream);
    simulator->touch(to, bytes, stream);
  } else {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "cudaMemcpyAsync");
  }
}

bool rig_t::holds(const void* block, std::size_t bytes, unsigned char value, cudaStream_t stream) const {
  std::vector<std::byte> found(simulator ? 1 : bytes);
  device->read(found, block, stream);
  return simulator ? simulator->faults().empty()
                   : std::ranges::count(found, std::byte{value}) == std::ssize(found);
}

void rig_t::follow(cudaStream_t stream, cudaStream_t other) const {
  if (simulator) {
    simulator->follow(stream, other);
    return;
  }
  const auto event = detail::make_event(cudaEventDisableTiming);
  check(cudaEventRecord(event.get(), other), "cudaEventRecord");
  check(cudaStreamWaitEvent(stream, event.get()), "cudaStreamWaitEvent");
}

rig_t::graph_t rig_t::capture(cudaStream_t stream, const std::function<void()>& work) const {
  if (simulator) {
    simulator->begin_capture(stream);
    work();
    const auto id = simulator->end_capture(stream);
    const std::shared_ptr<sim::device_t> owner(simulator.get(),
                                               [id](sim::device_t* self) { self->destroy_graph(id); });
    return [owner, id](cudaStream_t on) { owner->launch(id, on); };
  }
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  work();
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph), "cudaGraphInstantiate");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");  // The instance alone must keep the memory.
  const std::shared_ptr<CUgraphExec_st> owner(instance, cudaGraphExecDestroy);
  return [owner](cudaStream_t on) { check(cudaGraphLaunch(owner.get(), on), "cudaGraphLaunch"); };
}

stream_t::stream_t(const rig_t& rig, allocator_t& allocator, bool attached)
    : rig_(rig), allocator_(allocator), attached_(attached), handle_(rig.device->create_stream()) {
  if (attached_) allocator_.attach(handle_);
}

stream_t::~stream_t() {
  if (attached_) allocator_.detach(handle_);
  rig_.device->destroy_stream(handle_);
}

void* stream_t::alloc(std::size_t bytes, memory_space_t space) const {
  void* const block = allocator_.alloc(bytes, space, handle_);
  if (rig_.simulator && block != nullptr) {
    rig_.simulator->claim(block, bytes, space == memory_space_device ? std::optional(handle_) : std::nullopt);
  }
  return block;
}

void* stream_t::written(std::size_t bytes, unsigned char value) const {
  void* const block = alloc(bytes);
  rig_.write(block, bytes, value, handle_);
  return block;
}

std::map<std::string, int> calls_of(const rig_t& rig, const std::function<void()>& work) {
  std::map<std::string, int> calls;
  rig.simulator->before_call = [&](std::string_view call) { ++calls[std::string(call)]; };
  work();
  rig.simulator->before_call = nullptr;
  return calls;
}

void with_capture_during(const rig_t& rig, cudaStream_t stream, int begin, int length,
                         const std::function<void()>& work) {
  int call = 0;
  bool capturing = false;
  const auto set_capturing = [&](bool wanted) {
    if (wanted && !capturing) rig.simulator->begin_capture(stream);
    if (!wanted && capturing) rig.simulator->destroy_graph(rig.simulator->end_capture(stream));
    capturing = wanted;
  };
  rig.simulator->before_call = [&](std::string_view /*name*/) {
    set_capturing(call >= begin && call < begin + length);
    ++call;
  };
  work();
  rig.simulator->before_call = nullptr;
  set_capturing(false);
}

scratch_file_t::scratch_file_t(const std::string& contents) {
  static int count = 0;
  path = std::filesystem::temp_directory_path() /
         ("gantry-" + std::to_string(getpid()) + '-' + std::to_string(count++));
  std::ofstream(path, std::ios::binary) << contents;
}

scratch_file_t::~scratch_file_t() {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

std::size_t host_bytes_in_use() {
  const auto info = mallinfo2();
  return info.uordblks + info.hblkhd;
}

void in_threads(unsigned count, const std::function<void(unsigned)>& work) {
  std::vector<std::future<void>> threads(count);
  for (unsigned i = 0; i < count; ++i) threads[i] = std::async(std::launch::async, work, i);
  for (auto& thread : threads) thread.get();
}

bool eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 3000; ++i) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

}  // namespace gantry::test
