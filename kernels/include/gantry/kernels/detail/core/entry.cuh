#pragma once

// The one way into every primitive. A primitive checks its arguments and puts them into a job, which has:
//   runs_on_host     whether all of the user's code in it is known to work on the CPU
//   on_gpu(context)  queues its kernels
//   on_host()        does the same work on the CPU; it is compiled only if `runs_on_host`

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/call_scope.hpp>
#include <gantry/context/detail/refuse.hpp>

namespace gantry::detail {

/// Tells the context of the call, opens an NVTX range, and runs the job where the context says.
template <class Job>
void enter(const call_t& call, Job job, context_t& context) {
  const call_name_t named(call.name);
  const call_scope_t scope(call, context);
  if (!context.is_host()) {
    job.on_gpu(context);
  } else if constexpr (Job::runs_on_host) {
    job.on_host();
  } else {
    refuse(
        "this call cannot run on a host context: a callable, an iterator, a conversion or the items' own "
        "operator is not known to work on the host. Use GANTRY_LAMBDA, or opt the type in with "
        "gantry::runs_on_host");
  }
}

template <bool on_host_too, class Work>
struct composite_job_t {
  static constexpr bool runs_on_host = on_host_too;
  Work work;

  void on_gpu(context_t& /*context*/) { work(); }
  void on_host() { work(); }
};

/// The job of a primitive whose `work()` calls other primitives. The context hears only of the outer call.
template <bool runs_on_host = true, class Work>
composite_job_t<runs_on_host, Work> composite(Work work) {
  return {work};
}

}  // namespace gantry::detail
