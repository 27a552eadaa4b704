#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace gantry {

/// The calls of one name.
struct profile_row_t {
  std::string name;
  std::int64_t calls = 0;
  double seconds = 0;             ///< On the stream, for all calls together. NaN if their work failed.
  std::size_t bytes = 0;          ///< That they are known to read and write, together.
  std::size_t scratch_bytes = 0;  ///< The most that one call allocated.

  double bytes_per_second() const noexcept { return seconds > 0 ? static_cast<double>(bytes) / seconds : 0; }
};

/// What a `profiling_context_t` has seen.
struct profile_t {
  std::vector<profile_row_t> rows;  ///< The slowest first.
  double peak_bandwidth = 0;        ///< Of the card's memory; 0 on the host.

  /// A row of zeros for a name that was not called.
  profile_row_t operator[](std::string_view name) const;
};

/// As a table, with a line for each row.
std::ostream& operator<<(std::ostream& out, const profile_t& profile);

}  // namespace gantry
