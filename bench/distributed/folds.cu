// The distributed primitives on one card, beside the local ones.

#include <gantry/alloc.hpp>
#include <gantry/distributed.cuh>

#include "kernels/data.cuh"
#include "support/bench.hpp"

namespace gantry::bench {
namespace {

using distributed::communicator_t;
using item_t = std::uint32_t;
constexpr cuda::std::plus<> plus;

/// An NCCL communicator of this process alone.
communicator_t& one_rank() {
  static auto* const ranks = [] {
    ncclComm_t comm = nullptr;
    require(ncclCommInitAll(&comm, 1, nullptr) == ncclSuccess, "NCCL's set-up");
    return new distributed::nccl_communicator_t(comm);
  }();
  return *ranks;
}

/// One rank has nothing to exchange, and makes the local call. This one does all the work of the first of two
/// ranks, the second of which has no items, but for the time that a message takes between cards.
class first_of_two_t final : public communicator_t {
 public:
  int rank() const override { return 0; }
  int size() const override { return 2; }
  void check(const context_t& context) const override { one_rank().check(context); }
  void all_gather(void* parts, std::size_t part_bytes, context_t& context) override {
    set_bytes(static_cast<std::byte*>(parts) + part_bytes, 0, part_bytes, context);
    one_rank().all_gather(parts, part_bytes, context);
  }
};

/// `call(in, out, arguments...)` makes the local call or the distributed one, and writes `results` items.
void compare(case_t& c, bool alone, std::int64_t count, std::int64_t results, auto call) {
  caching_context_t context;
  first_of_two_t first_of_two;
  communicator_t& ranks = alone ? one_rank() : first_of_two;
  const auto in = random_mem<item_t>(count, context);
  const auto ours = fill(item_t{0}, results, context);
  const auto local = fill(item_t{1}, results, context);
  c.ours("distributed", queued(context.stream(), [&] { call(in.data(), ours.data(), context, ranks); }));
  c.peer("local", queued(context.stream(), [&] { call(in.data(), local.data(), context); }));
  require(agree(ours.data(), local.data(), results, context), "the distributed result");
}

const registrar_t cases([] {
  for (const bool alone : {true, false}) {
    for (const int log : {10, 20, 28}) {
      const std::int64_t count = std::int64_t{1} << log;
      const auto name = std::string(alone ? "one_rank" : "first_of_two") + "/u32/2^" + std::to_string(log);
      add_case("distributed/reduce/" + name, [=](case_t& c) {
        compare(c, alone, count, 1, [=](item_t* in, item_t* out, context_t& context, auto&... ranks) {
          if constexpr (sizeof...(ranks) == 0) {
            gantry::reduce(in, count, out, item_t{0}, plus, context);
          } else {
            distributed::reduce(in, count, out, item_t{0}, plus, ranks..., context);
          }
        });
      });
      add_case("distributed/scan/" + name, [=](case_t& c) {
        compare(c, alone, count, count, [=](item_t* in, item_t* out, context_t& context, auto&... ranks) {
          if constexpr (sizeof...(ranks) == 0) {
            gantry::inclusive_scan(in, count, out, plus, context);
          } else {
            distributed::inclusive_scan(in, count, out, plus, ranks..., context);
          }
        });
      });
    }
  }
});

}  // namespace
}  // namespace gantry::bench
