#pragma once

// The benchmark harness. A case is a function: it sets up its data, measures each contender and checks the
// results. It runs only if the filter selects it, and its data goes with its scope.
//
//   const bench::registrar_t cases([] {
//     bench::add_case("fill/i32/2^20/queued", [](bench::case_t& c) {
//       standard_context_t context;
//       c.floor_bytes(4 << 20);
//       c.ours("gantry", bench::queued(context.stream(), [&] { ... }));
//       bench::require(..., "gantry's result");
//       c.peer("cub", bench::queued(context.stream(), [&] { ... }));
//     });
//   });

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/measure.hpp"

namespace gantry::bench {

struct entry_t {
  std::string name;
  double value = 0;
  bool ours = false;
};

/// Values of one kind, of which the lowest is best.
struct comparison_t {
  std::string name;
  std::vector<entry_t> entries;

  /// Null if that side has no entry.
  const entry_t* best(bool ours) const;
};

/// What one case measured.
class case_t {
 public:
  /// A contender's seconds for one call.
  void ours(std::string contender, double seconds);
  void peer(std::string contender, double seconds);

  /// A figure that is no time, such as reserved over live memory. Lower is better.
  void our_figure(const std::string& figure, std::string contender, double value);
  void peer_figure(const std::string& figure, std::string contender, double value);

  /// The bytes that one call must read and write. Over the copy rate, they give the floor.
  void floor_bytes(std::size_t bytes);

  const comparison_t& times() const { return times_; }
  const std::vector<comparison_t>& figures() const { return figures_; }
  /// 0 for a case with no floor.
  double floor_seconds() const { return floor_seconds_; }

 private:
  comparison_t& figure_named(const std::string& name);

  comparison_t times_;
  std::vector<comparison_t> figures_;
  double floor_seconds_ = 0;
};

/// Fails the case, and so the run, unless `right`. Any other exception from a case does the same.
void require(bool right, std::string_view what);

enum class needs_t { gpu, nothing };

/// Call this from a registrar's function. With no GPU, a case that needs one is counted as skipped.
void add_case(const std::string& name, std::function<void(case_t&)> body, needs_t needs = needs_t::gpu);

/// At namespace scope, has `add_cases` called once the program has started.
struct registrar_t {
  explicit registrar_t(void (*add_cases)()) noexcept;
};

}  // namespace gantry::bench
