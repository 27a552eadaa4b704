#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include <gantry/context/call.hpp>
#include <gantry/context/limits.hpp>
#include <gantry/context/memory_space.hpp>
#include <gantry/context/workspace.hpp>

namespace gantry {

namespace detail {
struct branches_t;
}  // namespace detail

/// Says where work runs, where memory comes from and how time is taken. A class that overrides the nine
/// pure members works with every primitive. One thread drives a context at a time, but `free` may come
/// from any thread.
class context_t {
 public:
  context_t() = default;
  context_t(const context_t&) = delete;
  context_t& operator=(const context_t&) = delete;
  virtual ~context_t();

  /// A context that reports less than the card has gets less.
  virtual const cudaDeviceProp& props() const = 0;
  /// The newest PTX that runs on the device, as 90 for sm_90.
  virtual int ptx_version() const = 0;
  /// All work and all copies go here. 0 is the legacy stream.
  virtual cudaStream_t stream() = 0;

  /// A block aligned to 256 bytes, or null for 0 bytes. Throws when it cannot.
  virtual void* alloc(std::size_t bytes, memory_space_t space) = 0;
  /// Ordered on the stream, so safe while queued work still uses the block. Null is fine.
  virtual void free(void* block, memory_space_t space) = 0;

  /// Waits for the stream (for the device, on stream 0) and throws if its work failed.
  virtual void synchronize() = 0;
  /// An event for the caller to record and wait on; the same one on every call.
  virtual cudaEvent_t event() = 0;
  virtual void timer_begin() = 0;
  /// Waits for the work queued since `timer_begin` and returns the seconds that it took.
  virtual double timer_end() = 0;

  /// The device's ordinal: by default the thread's current one. A wrapper forwards this and `is_host`.
  virtual int device() const;
  /// Whether work runs on the CPU.
  virtual bool is_host() const { return false; }
  /// What launches are sized from: by default, what `props()` implies.
  virtual limits_t limits() const { return limits_of(props()); }
  /// Every context has one, which null also stands for. A wrapper may forward this, to share the other's.
  virtual workspace_t* workspace() { return &workspace_; }
  /// For `fork_t`: a context on `stream` with this one's memory, so that either can free the other's blocks.
  /// Null, the default, is always correct: siblings then call this context's `alloc`, `free` and hooks, one
  /// at a time. In those, a built-in context's `stream()` is the sibling's.
  virtual std::unique_ptr<context_t> make_sibling(cudaStream_t /*stream*/) { return nullptr; }

  /// Called before and after a primitive queues its work, once for each public call and not for those inside
  /// it. `on_end` follows every `on_begin` that returns, even if the call throws.
  virtual void on_begin(const call_t& /*call*/) {}
  virtual void on_end(const call_t& /*call*/) noexcept {}

  /// Expires with the context, so that a buffer that outlives it can tell.
  std::weak_ptr<const void> lifetime() const noexcept { return lifetime_; }

 private:
  friend class fork_t;

  std::shared_ptr<const void> lifetime_ = std::make_shared<char>();
  workspace_t workspace_;
  std::shared_ptr<detail::branches_t> branches_;
};

}  // namespace gantry
