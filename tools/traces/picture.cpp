#include "traces/picture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>

namespace gantry::traces {
namespace {

constexpr double left = 90;
constexpr std::size_t columns = 900;
constexpr std::size_t page_bytes = std::size_t{2} << 20;

/// Half-open, and ordered by its start.
using span_t = std::pair<std::uintptr_t, std::uintptr_t>;

struct history_t {
  std::vector<allocator_stats_t> by_column;  // The highest figures in each.
  std::size_t peak_line = 0;
  std::vector<span_t> blocks;  // Live at the peak.
  std::set<span_t> pages;      // Used up to the peak.
};

history_t observe(const trace_t& trace, player_t& player, std::size_t space) {
  history_t history;
  history.by_column.resize(std::min(columns, trace.steps.size()));
  std::vector<void*> slots(trace.slots);
  std::vector<span_t> blocks(trace.slots);
  std::size_t live = 0;
  for (std::size_t i = 0; i < trace.steps.size(); ++i) {
    const step_t& step = trace.steps[i];
    play(std::span(&step, 1), slots, player);
    const bool shown = step.space == space && step.bytes > 0;
    if (shown) live = step.is_alloc ? live + step.bytes : live - step.bytes;
    allocator_stats_t& column = history.by_column[i * history.by_column.size() / trace.steps.size()];
    column.live = std::max(column.live, live);
    column.reserved = std::max(column.reserved, player.stats(space).reserved);
    if (!shown || history.peak_line != 0) continue;

    const auto begin = reinterpret_cast<std::uintptr_t>(slots[step.slot]);
    blocks[step.slot] = step.is_alloc ? span_t{begin, begin + step.bytes} : span_t{};
    history.pages.emplace(begin / page_bytes * page_bytes,
                          (begin + step.bytes + page_bytes - 1) / page_bytes * page_bytes);
    if (live == trace.peak_live[space]) history.peak_line = step.line;
  }
  play(trace.leftovers, slots, player);
  std::erase(blocks, span_t{});
  std::ranges::sort(blocks);
  history.blocks = std::move(blocks);
  return history;
}

std::string text_at(double x, double y, const std::string& text, const char* anchor = "start") {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="{}">{}</text>{})", x, y, anchor, text, '\n');
}

std::string box(double x, double y, double width, double height, const char* fill) {
  return fmt::format(R"(<rect x="{:.2f}" y="{:.0f}" width="{:.2f}" height="{:.0f}" fill="{}"/>{})", x, y,
                     width, height, fill, '\n');
}

constexpr const char* reserved_color = "#f2c688";
constexpr const char* live_color = "#2b6cb0";

std::string timeline(const history_t& history, std::size_t rows) {
  constexpr double bottom = 290;
  constexpr double height = 240;
  std::size_t top = 4;
  for (const auto& column : history.by_column) top = std::max({top, column.reserved, column.live});

  std::string svg;
  const auto area = [&](std::size_t allocator_stats_t::* figure, const char* fill) {
    svg += fmt::format(R"(<path fill="{}" d="M{} {})", fill, left, bottom);
    for (const auto& column : history.by_column) {
      svg += fmt::format("V{:.1f}h{:.3f}", bottom - height * column.*figure / top,
                         1.0 * columns / history.by_column.size());
    }
    svg += fmt::format("V{}z\"/>\n", bottom);
  };
  area(&allocator_stats_t::reserved, reserved_color);
  area(&allocator_stats_t::live, live_color);
  for (int tick = 0; tick <= 4; ++tick) {
    svg += text_at(left - 8, bottom - height * tick / 4 + 4, bytes_text(top / 4 * tick), "end");
    svg +=
        text_at(left + columns * tick / 4.0, bottom + 18, fmt::format("row {}", rows * tick / 4), "middle");
  }
  svg += box(left + 720, 22, 12, 12, live_color) + text_at(left + 737, 33, "live");
  return svg + box(left + 800, 22, 12, 12, reserved_color) + text_at(left + 817, 33, "reserved");
}

/// Lays the pages in use end to end, and gives the blocks' offsets there and the total length.
std::pair<std::vector<span_t>, std::size_t> compact(const history_t& history) {
  std::vector<span_t> offsets;
  std::uintptr_t reached = 0;
  std::size_t skipped = 0;
  auto block = history.blocks.begin();
  for (const auto& [begin, end] : history.pages) {
    skipped += begin - std::min(begin, reached);
    reached = std::max(reached, end);
    for (; block != history.blocks.end() && block->first < reached; ++block) {
      offsets.emplace_back(block->first - skipped, block->second - skipped);
    }
  }
  return {offsets, reached - skipped};
}

std::string address_map(const history_t& history) {
  constexpr int strips = 8;
  const auto top_of = [](int strip) { return 365.0 + 30 * strip; };
  const auto [blocks, length] = compact(history);
  if (length == 0) return text_at(left, 350, "No block was allocated.");

  std::string svg =
      text_at(left, 350,
              fmt::format("Address map at the peak (line {}): {} blocks", history.peak_line, blocks.size()));
  for (int strip = 0; strip < strips; ++strip) {
    svg += box(left, top_of(strip), columns, 24, reserved_color);
    svg += text_at(left - 8, top_of(strip) + 16, bytes_text(length / strips * strip), "end");
  }
  const double scale = 1.0 * strips * columns / length;
  double drawn = 0;
  bool dark = false;
  for (const auto& [begin, end] : blocks) {
    // A block is at least half a pixel wide, and those that it then hides are left out.
    if (end * scale <= drawn) continue;
    dark = !dark;
    drawn = std::min<double>(std::max(end * scale, begin * scale + 0.5), strips * columns);
    for (double x = begin * scale; x < drawn;) {
      const int strip = static_cast<int>(x / columns);
      const double stop = std::min<double>(drawn, (strip + 1) * columns);
      svg += box(left + x - strip * columns, top_of(strip), stop - x, 24, dark ? live_color : "#6aa3dc");
      x = stop;
    }
  }
  return svg;
}

}  // namespace

std::string bytes_text(std::size_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  if (bytes < 1 << 20) return fmt::format("{:.1f} KiB", std::ldexp(bytes, -10));
  return fmt::format("{:.1f} MiB", std::ldexp(bytes, -20));
}

std::string draw(const trace_t& trace, player_t& player) {
  const std::size_t space = std::ranges::max_element(trace.peak_live) - trace.peak_live.begin();
  const history_t history = observe(trace, player, space);
  const std::string title =
      fmt::format("Bytes of {} memory over time", memory_space_name(static_cast<memory_space_t>(space)));
  return R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1040 620" font-family="sans-serif" font-size="12">)"
         "\n" +
         box(0, 0, 1040, 620, "white") + text_at(left, 33, title) + timeline(history, trace.steps.size()) +
         address_map(history) + "</svg>\n";
}

}  // namespace gantry::traces
