#include <gantry/context/partition.hpp>

#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/detail/room.hpp>

namespace gantry {
namespace {

using detail::check_driver;

/// Green contexts are never destroyed, since a graph or queued work may use one after its last handle has
/// gone. A card has only a few ways to split, and each is made once.
struct splits_t {
  std::mutex mutex;
  std::map<std::pair<unsigned long long, unsigned>, std::pair<partition_t, partition_t>> by_context_and_sms;
};

CUgreenCtx make_green_context(CUdevResource& sms, int device) {
  CUdevResourceDesc description = nullptr;
  check_driver(GANTRY_DRIVER_SINCE(12050, cuDevResourceGenerateDesc)(&description, &sms, 1),
               "cuDevResourceGenerateDesc");
  CUgreenCtx green = nullptr;
  check_driver(
      GANTRY_DRIVER_SINCE(12050, cuGreenCtxCreate)(&green, description, device, CU_GREEN_CTX_DEFAULT_STREAM),
      "cuGreenCtxCreate");
  return green;
}

}  // namespace

std::pair<partition_t, partition_t> split_device(int sms, int device) {
  device = resolve_device(device);
  const device_guard_t guard(device);
  const detail::relaxed_capture_t relaxed;
  CUdevResource all{};
  check_driver(GANTRY_DRIVER_SINCE(12050, cuDeviceGetDevResource)(device, &all, CU_DEV_RESOURCE_TYPE_SM),
               "cuDeviceGetDevResource");

  CUdevResource part{};
  CUdevResource rest{};
  unsigned groups = 1;
  if (sms > 0 && std::cmp_less(sms, all.sm.smCount)) {
    const CUresult result =
        GANTRY_DRIVER_SINCE(12050, cuDevSmResourceSplitByCount)(&part, &groups, &all, &rest, 0, sms);
    if (result != CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION)
      check_driver(result, "cuDevSmResourceSplitByCount");
  }
  if (groups != 1 || part.sm.smCount == 0 || rest.sm.smCount == 0) {
    throw std::invalid_argument("gantry: a device of " + std::to_string(all.sm.smCount) +
                                " SMs cannot be split into " + std::to_string(sms) +
                                " and a rest: both need at least one of its groups of SMs");
  }

  auto& splits = detail::immortal<splits_t>();
  const std::scoped_lock lock(splits.mutex);
  auto& split = splits.by_context_and_sms[{detail::driver_context_id(), part.sm.smCount}];
  for (const auto& [made, share] : {std::pair(&split.first, &part), std::pair(&split.second, &rest)}) {
    if (*made) continue;
    made->green_ = detail::with_room([&, share = share] { return make_green_context(*share, device); });
    made->sms_ = static_cast<int>(share->sm.smCount);
    made->device_ = device;
  }
  return split;
}

}  // namespace gantry
