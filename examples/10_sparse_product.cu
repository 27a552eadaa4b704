// A sparse matrix times a vector, as one segmented reduce: see sparse/product.cuh.

#include <gantry/alloc.hpp>

#include "example.hpp"
#include "sparse/product.cuh"

namespace {

bool example() {
  const sparse_t matrix = power_law(100'000);
  std::vector<float> x(matrix.rows());
  for (int row = 0; row < matrix.rows(); ++row) x[row] = static_cast<float>(row % 7 - 3);

  const auto context = gantry::make_context();
  const gantry::mem_t<float> y(matrix.rows(), *context);
  multiply({matrix, *context}, gantry::to_mem(x, *context).data(), y.data(), *context);
  std::cout << "multiplied " << matrix.columns.size() << " entries in " << matrix.rows() << " rows on "
            << context->props().name << '\n';

  std::vector<float> expected(matrix.rows());
  for (int row = 0; row < matrix.rows(); ++row) {
    for (int entry = matrix.offsets[row]; entry < matrix.offsets[row + 1]; ++entry) {
      expected[row] += matrix.values[entry] * x[matrix.columns[entry]];
    }
  }
  return gantry::from_mem(y) == expected;  // Sums of small whole numbers are exact in any order.
}

}  // namespace

int main() { return run(example); }
