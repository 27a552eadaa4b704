#include <gantry/context/profile.hpp>

#include <algorithm>
#include <iomanip>
#include <ostream>
#include <sstream>

namespace gantry {

profile_row_t profile_t::operator[](std::string_view name) const {
  const auto found = std::ranges::find(rows, name, &profile_row_t::name);
  return found != rows.end() ? *found : profile_row_t{.name = std::string(name)};
}

std::ostream& operator<<(std::ostream& out, const profile_t& profile) {
  constexpr int column = 13;
  std::size_t name_width = 4;
  for (const profile_row_t& row : profile.rows) name_width = std::max(name_width, row.name.size());

  std::ostringstream table;  // So that the caller's stream keeps its format.
  const auto start_line = [&](std::string_view name) {
    table << std::left << std::setw(static_cast<int>(name_width)) << name << std::right << std::fixed;
  };
  const auto figure = [&](bool known, double value, int decimals) {
    table << std::setw(column) << std::setprecision(decimals);
    known ? table << value : table << '-';
  };
  start_line("call");
  for (const char* heading : {"calls", "time (ms)", "GB/s", "% of peak", "scratch (B)"})
    table << std::setw(column) << heading;
  for (const profile_row_t& row : profile.rows) {
    table << '\n';
    start_line(row.name);
    const bool has_rate = row.bytes_per_second() > 0;
    table << std::setw(column) << row.calls;
    figure(true, row.seconds * 1e3, 3);
    figure(has_rate, row.bytes_per_second() / 1e9, 1);
    figure(has_rate && profile.peak_bandwidth > 0, 100 * row.bytes_per_second() / profile.peak_bandwidth, 1);
    table << std::setw(column) << row.scratch_bytes;
  }
  return out << table.str() << '\n';
}

}  // namespace gantry
