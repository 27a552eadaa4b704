#include <gantry/context/error.hpp>

#include <sstream>
#include <string>

namespace gantry {
namespace {

std::string_view advice(cudaError_t code) {
  switch (code) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      return "there is no NVIDIA driver, or it is too old for this build; in C++, make_context() falls back "
             "to the CPU";
    case cudaErrorNoDevice:
      return "no GPU is visible; check CUDA_VISIBLE_DEVICES, or let make_context() fall back to the CPU";
    case cudaErrorNoKernelImageForDevice:
      return "the calling file was not built for this card; set CMAKE_CUDA_ARCHITECTURES";
    case cudaErrorInvalidDeviceFunction:
      return "the kernel was not built; if a __device__ functor in the call returns auto, declare its return "
             "type";
    default:
      return {};
  }
}

std::string describe(cudaError_t code, const char* call, std::string_view detail,
                     const std::source_location& where) {
  std::ostringstream text;
  text << "gantry: " << call << " failed with " << cudaGetErrorName(code) << " (" << cudaGetErrorString(code)
       << ") at " << where.file_name() << ':' << where.line();
  if (detail.empty()) detail = advice(code);
  if (!detail.empty()) text << ": " << detail;
  return text.str();
}

std::string describe(memory_space_t space, const memory_shortage_t& shortage, std::string_view detail) {
  std::ostringstream text;
  text << "gantry: out of " << memory_space_name(space) << " memory: " << shortage.requested
       << " bytes requested, " << shortage.live << " live, " << shortage.reserved << " reserved, "
       << shortage.device_free << " free on the device";
  if (!detail.empty()) text << "; " << detail;
  return text.str();
}

}  // namespace

cuda_error_t::cuda_error_t(cudaError_t code, const char* call, std::string_view detail,
                           std::source_location where)
    : std::runtime_error(describe(code, call, detail, where)), code_(code), call_(call), where_(where) {}

out_of_memory_t::out_of_memory_t(memory_space_t space, const memory_shortage_t& shortage,
                                 std::string_view detail)
    : space_(space), shortage_(shortage), message_(describe(space, shortage, detail)) {}

}  // namespace gantry
