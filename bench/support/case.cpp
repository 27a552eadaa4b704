#include <algorithm>
#include <stdexcept>
#include <utility>

#include "support/bench.hpp"

namespace gantry::bench {

const entry_t* comparison_t::best(bool ours) const {
  const entry_t* best = nullptr;
  for (const entry_t& entry : entries) {
    if (entry.ours == ours && (best == nullptr || entry.value < best->value)) best = &entry;
  }
  return best;
}

void case_t::ours(std::string contender, double seconds) {
  times_.entries.push_back({.name = std::move(contender), .value = seconds, .ours = true});
}

void case_t::peer(std::string contender, double seconds) {
  times_.entries.push_back({.name = std::move(contender), .value = seconds, .ours = false});
}

void case_t::our_figure(const std::string& figure, std::string contender, double value) {
  figure_named(figure).entries.push_back({.name = std::move(contender), .value = value, .ours = true});
}

void case_t::peer_figure(const std::string& figure, std::string contender, double value) {
  figure_named(figure).entries.push_back({.name = std::move(contender), .value = value, .ours = false});
}

void case_t::floor_bytes(std::size_t bytes) { floor_seconds_ = static_cast<double>(bytes) / copy_rate(); }

comparison_t& case_t::figure_named(const std::string& name) {
  const auto found = std::ranges::find(figures_, name, &comparison_t::name);
  return found != figures_.end() ? *found : figures_.emplace_back(comparison_t{.name = name, .entries = {}});
}

void require(bool right, std::string_view what) {
  if (!right) throw std::runtime_error("wrong result: " + std::string(what));
}

}  // namespace gantry::bench
