// Built twice, into libraries with their own copy of the CUDA runtime and with no copy of Gantry.

#include <gantry/context/launch.hpp>

namespace {

__global__ void write_value(int* out) { *out = PLUGIN_VALUE; }

}  // namespace

extern "C" void run_plugin(int* out, gantry::context_t& context) {
  gantry::launch(write_value, {.grid = 1, .block = 1}, context, out);
}
