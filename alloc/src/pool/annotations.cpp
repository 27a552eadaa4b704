#include "pool/annotations.hpp"

#if __has_include(<nvtx3/nvToolsExtMem.h>)

#ifdef __clang_analyzer__
#define NVTX_NO_IMPL  // Keeps the analyser out of NVTX's own loader.
#endif
#include <nvtx3/nvToolsExtMem.h>

#include <cstdlib>
#include <string_view>

namespace gantry::detail {
namespace {

nvtxDomainHandle_t domain() {
  static const nvtxDomainHandle_t handle = nvtxDomainCreateA("gantry pool");
  return handle;
}

template <class Request>
Request blank() {
  Request request{};
  request.extCompatID = NVTX_EXT_COMPATID_MEM;
  request.structSize = sizeof(Request);
  return request;
}

}  // namespace

std::unique_ptr<annotations_t> annotations_t::if_wanted() {
  // Profilers attach through the same variable, and must see the pool as it really runs.
  const char* const tool = std::getenv("NVTX_INJECTION64_PATH");  // NOLINT(concurrency-mt-unsafe)
  if (tool == nullptr || std::string_view(tool).find("sanitizer") == std::string_view::npos) return nullptr;
  return std::make_unique<annotations_t>();
}

void annotations_t::add_slab(range_t slab) {
  const nvtxMemVirtualRangeDesc_t range{slab.size, pointer_to(slab.begin)};
  auto request = blank<nvtxMemHeapDesc_t>();
  request.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
  request.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  request.typeSpecificDescSize = sizeof(range);
  request.typeSpecificDesc = &range;
  slabs_[slab.begin] = nvtxMemHeapRegister(domain(), &request);
}

void annotations_t::remove_slab(range_t slab) {
  if (const auto entry = slabs_.extract(slab.begin)) nvtxMemHeapUnregister(domain(), entry.mapped());
}

void annotations_t::add_block(range_t block) {
  const nvtxMemVirtualRangeDesc_t range{block.size, pointer_to(block.begin)};
  auto request = blank<nvtxMemRegionsRegisterBatch_t>();
  request.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  request.heap = std::prev(slabs_.upper_bound(block.begin))->second;
  request.regionCount = 1;
  request.regionDescElementSize = sizeof(range);
  request.regionDescElements = &range;
  blocks_.insert(block.begin);
  nvtxMemRegionsRegister(domain(), &request);
}

void annotations_t::remove_block(address_t address) {
  if (blocks_.erase(address) == 0) return;
  const nvtxMemRegionRef_t block{.pointer = pointer_to(address)};
  auto request = blank<nvtxMemRegionsUnregisterBatch_t>();
  request.refType = NVTX_MEM_REGION_REF_TYPE_POINTER;
  request.refCount = 1;
  request.refElementSize = sizeof(block);
  request.refElements = &block;
  nvtxMemRegionsUnregister(domain(), &request);
}

}  // namespace gantry::detail

#else  // Older toolkits lack NVTX's memory extension.

namespace gantry::detail {

std::unique_ptr<annotations_t> annotations_t::if_wanted() { return nullptr; }
void annotations_t::add_slab(range_t /*slab*/) {}
void annotations_t::remove_slab(range_t /*slab*/) {}
void annotations_t::add_block(range_t /*block*/) {}
void annotations_t::remove_block(address_t /*address*/) {}

}  // namespace gantry::detail

#endif
