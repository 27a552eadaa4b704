#include <gantry/context/detail/stream_kind.hpp>

#include <gantry/context/detail/driver.hpp>
#include <gantry/context/device_info.hpp>

namespace gantry::detail {

stream_kind_t stream_kind_t::of(cudaStream_t stream) {
  static const bool has_green_contexts = driver_version() >= 12050;
  stream_kind_t kind;
  check_driver(GANTRY_DRIVER(cuStreamGetPriority)(stream, &kind.priority), "cuStreamGetPriority");
  if (has_green_contexts)
    check_driver(GANTRY_DRIVER_SINCE(12050, cuStreamGetGreenCtx)(stream, &kind.green), "cuStreamGetGreenCtx");
  return kind;
}

int stream_kind_t::partition_sms() const {
  if (green == nullptr) return 0;
  CUdevResource sms{};
  check_driver(GANTRY_DRIVER_SINCE(12050, cuGreenCtxGetDevResource)(green, &sms, CU_DEV_RESOURCE_TYPE_SM),
               "cuGreenCtxGetDevResource");
  return static_cast<int>(sms.sm.smCount);
}

unique_stream_t stream_kind_t::make_stream(unsigned flags) const {
  cudaStream_t stream = nullptr;
  with_room([&] {
    if (green == nullptr) {
      check(cudaStreamCreateWithPriority(&stream, flags, priority), "cudaStreamCreateWithPriority");
    } else {
      check_driver(GANTRY_DRIVER_SINCE(12050, cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING,
                                                                      priority),
                   "cuGreenCtxStreamCreate");
    }
  });
  return {stream, {resolve_device(current_device)}};
}

}  // namespace gantry::detail
