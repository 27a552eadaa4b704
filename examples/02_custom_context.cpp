// Derive a context. This one counts its blocks, and builds on either the standard or the host context.

#include <atomic>

#include <gantry/context.hpp>

#include "example.hpp"

namespace {

template <class Base>
class counting_context_t : public Base {
 public:
  void* alloc(std::size_t bytes, gantry::memory_space_t space) override {
    void* const block = Base::alloc(bytes, space);
    if (block != nullptr) ++live_;
    return block;
  }

  void free(void* block, gantry::memory_space_t space) override {
    if (block != nullptr) --live_;
    Base::free(block, space);
  }

  int live() const { return live_; }

 private:
  std::atomic<int> live_ = 0;  // `free` may come from any thread.
};

template <class Base>
bool count_blocks() {
  counting_context_t<Base> context;
  auto numbers = gantry::fill(7, 1000, context);
  const auto twin = numbers.clone();
  numbers = {};
  std::cout << context.live() << " block is live\n";
  return context.live() == 1 && gantry::from_mem(twin).back() == 7;
}

bool example() {
  return gantry::device_count() > 0 ? count_blocks<gantry::standard_context_t>()
                                    : count_blocks<gantry::host_context_t>();
}

}  // namespace

int main() { return run(example); }
