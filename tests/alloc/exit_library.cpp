#include <gantry/alloc.hpp>

using namespace gantry;

namespace {

context_t& given_or_own(context_t* given) {
  static const auto own = make_context();
  return given != nullptr ? *given : *own;
}

}  // namespace

extern "C" void* library_alloc(context_t* context) {
  return given_or_own(context).alloc(1000, memory_space_device);
}

extern "C" void library_free(context_t* context, void* block) {
  given_or_own(context).free(block, memory_space_device);
}
