#include "support/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

namespace gantry::bench {
namespace {

std::string time_text(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.1f} ns", seconds * 1e9);
  if (seconds < 1e-4) return fmt::format("{:.2f} us", seconds * 1e6);
  if (seconds < 1e-2) return fmt::format("{:.1f} us", seconds * 1e6);
  return fmt::format("{:.1f} ms", seconds * 1e3);
}

std::string figure_text(double value) { return fmt::format("{:.4g}", value); }

void print_row(std::string_view name, std::string_view ours, std::string_view ratio, std::string_view floor,
               std::string_view peers) {
  fmt::print("{:<52} {:>10} {:>7} {:>6}  {}\n", name, ours, ratio, floor, peers);
  static_cast<void>(std::fflush(stdout));  // A run that is cut short still shows what it has.
}

void print_comparison(std::string_view name, const comparison_t& comparison, std::string (*text)(double),
                      double floor) {
  std::vector<entry_t> ours;
  std::vector<entry_t> peers;
  for (const entry_t& entry : comparison.entries) (entry.ours ? ours : peers).push_back(entry);
  std::ranges::sort(peers, {}, &entry_t::value);

  std::string peer_list;
  for (const entry_t& peer : peers) {
    peer_list += fmt::format("{}{} {}", peer_list.empty() ? "" : ", ", peer.name, text(peer.value));
    if (ours.size() == 1 && peers.size() > 1)
      peer_list += fmt::format(" ({:.2f}x)", peer.value / ours[0].value);
  }
  if (ours.empty() && !peers.empty()) print_row(name, "", "", "", peer_list);
  for (const entry_t& entry : ours) {
    print_row(ours.size() == 1 ? std::string(name) : fmt::format("{} [{}]", name, entry.name),
              text(entry.value), peers.empty() ? "" : fmt::format("{:.2f}x", peers[0].value / entry.value),
              floor == 0 ? "" : fmt::format("{:.1f}%", 100 * floor / entry.value), peer_list);
  }
}

}  // namespace

void print_header(std::string_view card) {
  fmt::print("{}, CUDA {}.{}, CCCL {}\n", card, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10,
             cccl_version());
  fmt::print(
      "Medians. ratio: the best peer over Gantry. floor: the time at the copy rate over Gantry's.\n\n");
  print_row("case", "gantry", "ratio", "floor", "peers, best first");
}

void print_copy_rate(double bytes_per_second) {
  fmt::print("(copy rate: {:.0f} GB/s, read and written)\n", bytes_per_second / 1e9);
}

void print_case(std::string_view name, const case_t& result) {
  print_comparison(name, result.times(), time_text, result.floor_seconds());
  for (const comparison_t& figure : result.figures()) {
    print_comparison(fmt::format("{}: {}", name, figure.name), figure, figure_text, 0);
  }
}

void print_failure(std::string_view name, std::string_view message) {
  print_row(name, "FAILED", "", "", message);
}

}  // namespace gantry::bench
