#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

/// A square sparse matrix by rows (CSR), or a directed graph with an edge for each entry.
struct sparse_t {
  std::vector<int> offsets{0};
  std::vector<int> columns;
  std::vector<float> values;

  int rows() const { return static_cast<int>(offsets.size()) - 1; }
};

/// Most rows have a few entries, some have none, and a handful have a large share of them all: the chance of
/// more than k falls as k^-1.2. Low columns are the more popular. Row 0 has 64, as a start for a search.
inline sparse_t power_law(int rows) {
  std::mt19937_64 random(rows);
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  sparse_t matrix;
  for (int row = 0; row < rows; ++row) {
    const double length = row == 0 ? 64 : std::min<double>(4 * std::pow(1 - uniform(), -1 / 1.2) - 4, rows);
    for (int entry = 0; entry < static_cast<int>(length); ++entry) {
      const double place = uniform();
      matrix.columns.push_back(static_cast<int>(place * place * rows));
      matrix.values.push_back(static_cast<float>(1 + entry % 4));
    }
    std::sort(matrix.columns.begin() + matrix.offsets.back(), matrix.columns.end());
    matrix.offsets.push_back(static_cast<int>(matrix.columns.size()));
  }
  return matrix;
}
