#pragma once

#include <optional>
#include <thread>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/detour.hpp>
#include <gantry/context/detail/handles.hpp>
#include <gantry/context/detail/stopwatch.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/partition.hpp>

namespace gantry {

/// A stream or none. Unlike a plain optional, it takes a literal 0.
struct optional_stream_t : std::optional<cudaStream_t> {
  optional_stream_t() = default;
  // NOLINTBEGIN(google-explicit-constructor): `{.stream = s}` needs the conversions.
  optional_stream_t(std::nullopt_t /*none*/) {}
  optional_stream_t(cudaStream_t stream) : optional(stream) {}
  // NOLINTEND(google-explicit-constructor)
};

/// When SMs come free, the waiting thread blocks of a more urgent stream start first.
enum class priority_t { normal, high, highest };

struct context_options_t {
  int device = current_device;
  /// With none, the context owns a new stream. A given one is borrowed, and must live for as
  /// long as the context is called; a derived class may destroy it in its destructor. 0 is the legacy stream,
  /// and `stream()` then returns `cudaStreamLegacy`.
  optional_stream_t stream = std::nullopt;

  // Caps, which lower what `props()` reports. 0 is no cap.
  int max_threads_per_block = 0;
  int max_blocks = 0;
  int max_sms = 0;

  // These shape the stream that the context owns, and are refused beside a borrowed one.
  priority_t priority = priority_t::normal;
  bool non_blocking = false;  ///< Whether it is out of order with stream 0. On a partition it always is.
  partition_t partition{};  // NOLINT(readability-redundant-member-init): GCC would warn where it is left out.
};

namespace detail {
/// The ordinal that these options mean. Throws if they name two.
int device_of(const context_options_t& options);
}  // namespace detail

/// A context on plain cudaMalloc and cudaFree, made to be derived from. Override `alloc` and `free` together.
class standard_context_t : public context_t {
 public:
  standard_context_t() : standard_context_t(context_options_t{}) {}
  explicit standard_context_t(const context_options_t& options);
  ~standard_context_t() override;

  const cudaDeviceProp& props() const override { return props_; }
  int ptx_version() const override { return props_.major * 10 + props_.minor; }
  cudaStream_t stream() override { return detail::detour_t::route(stream_); }

  void* alloc(std::size_t bytes, memory_space_t space) override;
  /// Waits for the device. In a capture it does not: the block stays with the graph until the graph is gone.
  void free(void* block, memory_space_t space) override;

  void synchronize() override;
  cudaEvent_t event() override { return event_.get(); }
  void timer_begin() override;
  double timer_end() override;

  int device() const override { return device_; }
  limits_t limits() const override;

 protected:
  /// The one that it was made with, whatever `stream()` gives.
  cudaStream_t own_stream() const noexcept { return stream_; }
  /// Whether `stream` names another stream on this thread than on the one that made the context.
  bool is_foreign_thread(cudaStream_t stream) const noexcept {
    return stream == cudaStreamPerThread && std::this_thread::get_id() != owner_;
  }

 private:
  int device_;
  cudaDeviceProp props_;
  int max_blocks_ = INT32_MAX;
  int partition_sms_ = 0;
  std::thread::id owner_ = std::this_thread::get_id();
  detail::unique_stream_t owned_stream_;
  cudaStream_t stream_ = nullptr;
  detail::unique_event_t event_;
  std::unique_ptr<detail::stopwatch_t> stopwatch_;
  bool timing_ = false;
};

}  // namespace gantry
