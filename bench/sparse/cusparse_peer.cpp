#include "sparse/cusparse_peer.hpp"

#include <cusparse.h>

#include <memory>
#include <utility>

namespace gantry::bench {
namespace {

void ok(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) require(false, cusparseGetErrorString(status));
}

template <class Handle>
auto owned(auto destroy, auto create, auto... arguments) {
  Handle handle = nullptr;
  ok(create(&handle, arguments...));
  return std::unique_ptr<std::remove_pointer_t<Handle>, decltype(destroy)>(handle, destroy);
}

}  // namespace

void time_cusparse(case_t& c, const mem_t<int>& offsets, const mem_t<int>& columns,
                   const mem_t<float>& values, float* x, float* y, context_t& context) {
  const std::int64_t rows = std::ssize(offsets) - 1;
  const auto handle = owned<cusparseHandle_t>(cusparseDestroy, cusparseCreate);
  ok(cusparseSetStream(handle.get(), context.stream()));
  const auto in = owned<cusparseDnVecDescr_t>(cusparseDestroyDnVec, cusparseCreateDnVec, rows, x, CUDA_R_32F);
  const auto out =
      owned<cusparseDnVecDescr_t>(cusparseDestroyDnVec, cusparseCreateDnVec, rows, y, CUDA_R_32F);
  const float one = 1;
  const float zero = 0;

  for (const auto& [name, algorithm] :
       {std::pair{"cusparse 1", CUSPARSE_SPMV_CSR_ALG1}, {"cusparse 2", CUSPARSE_SPMV_CSR_ALG2}}) {
    const auto matrix =
        owned<cusparseSpMatDescr_t>(cusparseDestroySpMat, cusparseCreateCsr, rows, rows, std::ssize(columns),
                                    offsets.data(), columns.data(), values.data(), CUSPARSE_INDEX_32I,
                                    CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
    const auto call = [&](auto function, auto last) {
      ok(function(handle.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix.get(), in.get(), &zero,
                  out.get(), CUDA_R_32F, algorithm, last));
    };
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    const mem_t<std::byte> scratch(bytes, context);
    call(cusparseSpMV_preprocess, scratch.data());
    c.peer(name, queued(context.stream(), [&] { call(cusparseSpMV, scratch.data()); }));
  }
}

}  // namespace gantry::bench
