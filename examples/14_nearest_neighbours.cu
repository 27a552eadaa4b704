// The nearest points to each query, by brute force. Each query is a segment, whose distances are computed as
// the top-k asks for them, and never stored.

#include <algorithm>
#include <numeric>
#include <random>

#include <gantry/alloc.hpp>
#include <gantry/sort.cuh>

#include "example.hpp"

namespace {

constexpr int points = 20'000;
constexpr int queries = 200;
constexpr int k = 10;

__host__ __device__ int squared_distance(int3 a, int3 b) {
  return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z);
}

std::vector<int3> scatter(int count) {
  std::mt19937 random(count);
  std::uniform_int_distribution<int> coordinate(0, 999);
  std::vector<int3> all(count);
  for (int3& point : all) point = {coordinate(random), coordinate(random), coordinate(random)};
  return all;
}

/// `k` indices into `cloud` for each query, the nearest first.
gantry::mem_t<int> nearest(gantry::view_t<int3> cloud, gantry::view_t<int3> asked,
                           gantry::context_t& context) {
  const gantry::mem_t<int> distances(queries * k, context);
  gantry::mem_t<int> indices(queries * k, context);
  gantry::transform_segmented_top_k(
      GANTRY_LAMBDA(std::int64_t i) { return squared_distance(asked[i / points], cloud[i % points]); },
      queries * points, gantry::fixed_length(points), queries, k, distances.data(), indices.data(),
      cuda::std::less<>{}, context);
  return indices;
}

bool example() {
  const std::vector<int3> cloud = scatter(points);
  const std::vector<int3> asked = scatter(queries);
  const auto context = gantry::make_context();
  const std::vector<int> found = gantry::from_mem(
      nearest(gantry::to_mem(cloud, *context).view(), gantry::to_mem(asked, *context).view(), *context));
  std::cout << "found the " << k << " nearest of " << points << " points to each of " << queries
            << " queries on " << context->props().name << '\n';

  std::vector<int> order(points);
  for (int query = 0; query < queries; ++query) {
    std::iota(order.begin(), order.end(), 0);
    // Of two points that are as near, the one with the lower index comes first.
    std::ranges::partial_sort(order, order.begin() + k, {},
                              [&](int i) { return std::pair(squared_distance(asked[query], cloud[i]), i); });
    if (!std::equal(order.begin(), order.begin() + k, found.begin() + query * k)) return false;
  }
  return true;
}

}  // namespace

int main() { return run(example); }
