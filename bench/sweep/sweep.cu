// Small reduces and scans under other tunings. To try one, add a setting: it may assign to any `tuned<...>`.

#include <functional>
#include <vector>

#include "kernels/beside_cub.cuh"

namespace gantry::bench {
namespace {

using detail::tuned;
using plus_t = cuda::std::plus<>;
namespace tuning = detail::tuning;

struct tuning_setting_t {
  const char* name;
  void (*apply)();
};

void reset_tunings() {
  tuned<tuning::launch_t> = {};
  tuned<tuning::look_back_t> = {};
  tuned<tuning::reduce_t> = {};
}

constexpr tuning_setting_t settings[]{
    {"default", [] {}},
    // What it costs to be a good neighbour.
    {"any-grid-early",
     [] {
       tuned<tuning::launch_t> = {.early_blocks = INT32_MAX, .early_percent = 1'000'000};
       tuned<tuning::reduce_t>.early_block_bytes = 0;
       tuned<tuning::look_back_t>.early_tile_bytes = 0;
     }},
    {"unpaced", [] { tuned<tuning::look_back_t>.pace_percent = 0; }},
    {"never-early", [] { tuned<tuning::launch_t> = {.early_blocks = 0, .waves_after_own = 0}; }},
};

const registrar_t cases([] {
  using body_t = void (*)(case_t&, std::int64_t, const setting_t&);
  for (const auto& [primitive, body] : {std::pair<const char*, body_t>{"reduce", reduce_case<float, plus_t>},
                                        {"scan", scan_case<float, plus_t>},
                                        {"transform", transform_case<float>}}) {
    for (const bool in_graph : {false, true}) {
      for (const int count : {3'001, 16'384, 131'072, 300'001, 1 << 20, 3'000'001, 1 << 24}) {
        for (const tuning_setting_t& setting : settings) {
          add_case(name_of("tuning/", primitive, in_graph ? "-graph/" : "/", count, "/", setting.name),
                   [=, body = body](case_t& c) {
                     reset_tunings();
                     setting.apply();
                     body(c, count, {.in_graph = in_graph});
                   });
        }
      }
    }
  }
});

}  // namespace
}  // namespace gantry::bench
