// Conjugate gradient as one graph: the solver decides on the device when it has converged.

#include <cmath>

#include <gantry/alloc.hpp>
#include <gantry/kernels.cuh>

#include "example.hpp"

namespace {

using vector_t = gantry::view_t<double>;

/// The numbers that pass from one call to the next. They never leave the device.
struct scalars_t {
  double residual;  ///< r . r
  double next_residual;
  double curvature;  ///< p . A p
  int iterations;
  bool running;
};

/// Row `i` of A v, where A is tridiagonal with 2.01 on its diagonal and -1 beside it.
__host__ __device__ double row_times(vector_t v, std::int64_t i) {
  return 2.01 * v[i] - (i > 0 ? v[i - 1] : 0) - (i + 1 < static_cast<std::int64_t>(v.size()) ? v[i + 1] : 0);
}

/// Queues the solution of A x = b.
void solve(vector_t b, vector_t x, scalars_t* s, gantry::context_t& context) {
  const auto n = static_cast<std::int64_t>(b.size());
  const gantry::mem_t<double> work(2 * n, context);
  const vector_t r = work.slice(0, n);
  const vector_t p = work.slice(n, n);
  const cuda::std::plus<> plus;

  const auto start = GANTRY_LAMBDA(std::int64_t i) {
    x[i] = 0;
    p[i] = r[i] = b[i];
    return b[i] * b[i];
  };
  const auto curvature = GANTRY_LAMBDA(std::int64_t i) { return p[i] * row_times(p, i); };
  const auto step = GANTRY_LAMBDA(std::int64_t i) {
    const double alpha = s->residual / s->curvature;
    x[i] += alpha * p[i];
    r[i] -= alpha * row_times(p, i);
    return r[i] * r[i];
  };
  const auto turn = GANTRY_LAMBDA(std::int64_t i) { p[i] = r[i] + s->next_residual / s->residual * p[i]; };
  const auto decide = GANTRY_LAMBDA(std::int64_t) {
    s->residual = s->next_residual;
    s->running = s->residual > 1e-18 && ++s->iterations < 10'000;
  };

  gantry::transform(GANTRY_LAMBDA(std::int64_t) { *s = {}; }, 1, context);
  gantry::transform_reduce(start, n, &s->next_residual, 0.0, plus, context);
  gantry::transform(decide, 1, context);
  gantry::loop_while(&s->running, context, [&] {
    gantry::transform_reduce(curvature, n, &s->curvature, 0.0, plus, context);
    gantry::transform_reduce(step, n, &s->next_residual, 0.0, plus, context);
    gantry::transform(turn, n, context);
    gantry::transform(decide, 1, context);
  });
}

bool example() {
  gantry::caching_context_t context;
  const int n = 100'000;
  gantry::mem_t<double> b(n, context);
  const gantry::mem_t<double> x(n, context);
  const gantry::mem_t<scalars_t> scalars(1, context);
  const gantry::graph_t solver =
      gantry::capture(context, [&] { solve(b.view(), x.view(), scalars.data(), context); });

  for (const double load : {1.0, 1e-6}) {
    b.fill(load);
    solver.replay();
    std::cout << "a load of " << load << " took " << scalars.at(0).iterations << " iterations\n";
    const vector_t v = x.view();
    const auto error = GANTRY_LAMBDA(std::int64_t i) { return std::abs(row_times(v, i) - load); };
    if (!(gantry::transform_reduce(error, n, 0.0, cuda::std::plus<>{}, context) < 1e-6)) return false;
  }
  return true;
}

}  // namespace

int main() { return run(example, needs_t::gpu); }
