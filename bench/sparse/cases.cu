// The sparse examples, beside cuSPARSE and the same search on Thrust.

#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform_scan.h>

#include <gantry/alloc.hpp>

#include "kernels/data.cuh"
#include "sparse/cusparse_peer.hpp"
#include "sparse/product.cuh"
#include "sparse/search.cuh"
#include "support/bench.hpp"

namespace gantry::bench {
namespace {

/// Gives Thrust the same pool.
struct pool_for_thrust_t {
  using value_type = char;
  context_t& context;

  char* allocate(std::size_t bytes) const {
    return static_cast<char*>(context.alloc(bytes, memory_space_device));
  }
  void deallocate(char* block, std::size_t /*bytes*/) const { context.free(block, memory_space_device); }
};

/// `breadth_first`, step for step. Each edge finds its frontier vertex by a binary search, fused with its
/// visit.
mem_t<int> breadth_first_on_thrust(const sparse_mem_t& graph, context_t& context) {
  pool_for_thrust_t pool{context};
  const auto policy = thrust::cuda::par_nosync(pool).on(context.stream());
  const thrust::counting_iterator<int> index(0);
  const auto vertices = static_cast<int>(graph.rows());
  mem_t<int> result(vertices, context);
  const mem_t<int> lists(2 * vertices + 1, context);
  const int* const offsets = graph.offsets.data();
  const int* const targets = graph.columns.data();
  int* const levels = result.data();
  int* const frontier = lists.data();
  int* const ends = frontier + vertices;

  thrust::for_each_n(policy, index, vertices, GANTRY_LAMBDA(int v) { levels[v] = v == 0 ? 0 : unreached; });
  for (int level = 0;; ++level) {
    const auto size = static_cast<int>(
        thrust::copy_if(
            policy, index, index + vertices, frontier, GANTRY_LAMBDA(int v) { return levels[v] == level; }) -
        frontier);
    if (size == 0) return result;
    thrust::transform_inclusive_scan(
        policy, frontier, frontier + size, ends, GANTRY_LAMBDA(int v) { return offsets[v + 1] - offsets[v]; },
        cuda::std::plus<>{});
    int edges = 0;
    detail::download_bytes(&edges, ends + size - 1, sizeof(edges), context);
    thrust::for_each_n(
        policy, index, edges, GANTRY_LAMBDA(int edge) {
          const auto i = static_cast<int>(thrust::upper_bound(thrust::seq, ends, ends + size, edge) - ends);
          const int target = targets[offsets[frontier[i] + 1] - (ends[i] - edge)];
          if (levels[target] == unreached) levels[target] = level + 1;
        });
  }
}

void time_product(case_t& c, const sparse_mem_t& matrix, context_t& context) {
  const auto x = random_mem<float>(matrix.rows(), context);
  const mem_t<float> ours(matrix.rows(), context);
  c.floor_bytes(8 * matrix.entries() + 12 * matrix.rows());
  c.ours("gantry", queued(context.stream(), [&] { multiply(matrix, x.data(), ours.data(), context); }));
#ifdef GANTRY_HAS_CUSPARSE
  const mem_t<float> theirs(matrix.rows(), context);
  time_cusparse(c, matrix.offsets, matrix.columns, matrix.values, x.data(), theirs.data(), context);
  require(agree(ours.data(), theirs.data(), matrix.rows(), context), "the product");
#endif
}

void time_search(case_t& c, const sparse_mem_t& graph, context_t& context) {
  mem_t<int> ours;
  mem_t<int> theirs;
  c.ours("gantry", queued(context.stream(), [&] { ours = breadth_first(graph, context); }));
  c.peer("thrust", queued(context.stream(), [&] { theirs = breadth_first_on_thrust(graph, context); }));
  require(agree(ours.data(), theirs.data(), graph.rows(), context), "the levels");
}

const registrar_t cases([] {
  for (const auto& [name, time] : {std::pair{"product", &time_product}, {"search", &time_search}}) {
    for (const int log : {12, 17, 21}) {
      add_case("sparse/" + std::string(name) + "/2^" + std::to_string(log) + "_rows", [log, time](case_t& c) {
        caching_context_t context;
        time(c, {power_law(1 << log), context}, context);
      });
    }
  }
});

}  // namespace
}  // namespace gantry::bench
