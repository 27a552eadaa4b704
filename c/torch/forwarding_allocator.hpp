#pragma once

#include <c10/cuda/CUDACachingAllocator.h>
#include <torch/headeronly/version.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace gantry::torch {

namespace caching = c10::cuda::CUDACachingAllocator;

/// The part of PyTorch's interface that concerns only its own allocator, and so is passed straight to it:
/// private pools, annotations, peer access, and memory that other processes share.
class forwarding_allocator_t : public caching::CUDAAllocator {
 public:
  explicit forwarding_allocator_t(CUDAAllocator& own) : native(own) {}

  bool initialized() override { return native.initialized(); }
  bool isEnabled() const override { return native.isEnabled(); }
  bool isHistoryEnabled() override { return native.isHistoryEnabled(); }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    native.copy_data(to, from, bytes);
  }
  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex device) override {
    return native.getMemoryInfo(device);
  }
  std::vector<caching::StreamSegmentSize> getExpandableSegmentSizes(c10::DeviceIndex device) override {
    return native.getExpandableSegmentSizes(device);
  }

  void releasePool(c10::DeviceIndex device, c10::MempoolId_t id) override { native.releasePool(device, id); }
  int getPoolUseCount(c10::DeviceIndex device, c10::MempoolId_t id) override {
    return native.getPoolUseCount(device, id);
  }
  void createOrIncrefPool(c10::DeviceIndex device, c10::MempoolId_t id,
                          std::shared_ptr<CUDAAllocator> source) override {
    native.createOrIncrefPool(device, id, std::move(source));
  }
  void setNoSplit(c10::DeviceIndex device, c10::MempoolId_t id) override { native.setNoSplit(device, id); }
  bool checkPoolLiveAllocations(c10::DeviceIndex device, c10::MempoolId_t id,
                                const std::unordered_set<void*>& expected) override {
    return native.checkPoolLiveAllocations(device, id, expected);
  }
  std::shared_ptr<caching::AllocatorState> getCheckpointState(c10::DeviceIndex device,
                                                              c10::MempoolId_t id) override {
    return native.getCheckpointState(device, id);
  }

  void recordAnnotation(const std::vector<std::pair<std::string, std::string>>& metadata) override {
    native.recordAnnotation(metadata);
  }
  void setUserMetadata(const std::string& metadata) override { native.setUserMetadata(metadata); }
  std::string getUserMetadata() override { return native.getUserMetadata(); }

  /// A pool's memory is mapped for every peer from the start.
  void enablePeerAccess(c10::DeviceIndex device, c10::DeviceIndex peer) override {
    native.enablePeerAccess(device, peer);
  }
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    return native.getIpcDevPtr(std::move(handle));
  }

#if TORCH_VERSION_MINOR >= 16
  // `allocation_stream_info` keeps its default, under which a lazy clone copies at once.
  void markCaptureBegin(c10::DeviceIndex device) override { native.markCaptureBegin(device); }
  void markCaptureEnd(c10::DeviceIndex device) override { native.markCaptureEnd(device); }
  bool isCaptureContext(c10::DeviceIndex device) override { return native.isCaptureContext(device); }
  bool supportsUserMetadata() override { return native.supportsUserMetadata(); }
  void attachOomRejectionObserver(caching::OomRejectionObserver observer) override {
    native.attachOomRejectionObserver(std::move(observer));
  }
  void restoreExpandableSegment(c10::DeviceIndex device, cudaStream_t stream, c10::MempoolId_t id,
                                bool is_small, std::size_t address, std::size_t reserve_size,
                                std::size_t segment_size,
                                caching::Expandable_Segments_Handle_Type handle_type,
                                const std::vector<std::pair<std::size_t, std::size_t>>& mapped) override {
    native.restoreExpandableSegment(device, stream, id, is_small, address, reserve_size, segment_size,
                                    handle_type, mapped);
  }
#endif

  CUDAAllocator& native;  ///< PyTorch's own allocator.
};

}  // namespace gantry::torch
