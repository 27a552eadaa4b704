#pragma once

#include <memory>

#include <gantry/alloc/allocator.hpp>
#include <gantry/context/standard_context.hpp>

namespace gantry {

/// A context whose memory comes from any allocator, which other contexts may share.
class allocator_context_t : public standard_context_t {
 public:
  /// Unless `options` names a device, it is the allocator's. It attaches its own stream, or stream 0, and
  /// uses any other only inside the calls that are made on it.
  explicit allocator_context_t(std::shared_ptr<allocator_t> allocator, const context_options_t& options = {});

  void* alloc(std::size_t bytes, memory_space_t space) override;
  void free(void* block, memory_space_t space) override;

  /// Declares that the work queued on `other` so far uses a block that this context will free. Call it after
  /// queueing that work. The block can then be freed at once.
  void record_use(void* block, cudaStream_t other, memory_space_t space = memory_space_device);

  /// Gives back the memory that is neither live nor a graph's, and the workspaces of dead contexts. It waits
  /// for work on freed blocks.
  void trim();
  /// The allocator's figures, which cover every context that shares it.
  allocator_stats_t stats(memory_space_t space = memory_space_device) const;

  const std::shared_ptr<allocator_t>& allocator() const noexcept { return allocator_; }

 private:
  template <class Call>
  auto on_device(Call call) const;
  std::shared_ptr<void> attach(cudaStream_t stream) const;
  void free_with_care(void* block, memory_space_t space, cudaStream_t queue);

  std::shared_ptr<allocator_t> allocator_;
  bool needs_guard_;
  std::shared_ptr<void> attachment_;
};

}  // namespace gantry
