#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gantry::traces {

/// A row may take this much, and so may all that comes before the header.
inline constexpr std::size_t max_row_bytes = std::size_t{1} << 20;

/// Unquoted and trimmed.
using cells_t = std::vector<std::string>;

struct row_t {
  cells_t cells;
  std::string_view text;  ///< With its line break.
};

/// The first row of `text`, as RFC 4180 has it. A quote that does not enclose a cell is an ordinary
/// character.
row_t parse_row(std::string_view text, char separator);

/// `text` up to and with its first line break: LF, CRLF or CR.
std::string_view first_line(std::string_view text);

/// A cell as an error message shows it: cut short, and with no control characters.
std::string excerpt(std::string_view cell);

/// Reads UTF-8, or UTF-16 with a byte order mark, and holds only a few rows' worth at a time.
class text_reader_t {
 public:
  explicit text_reader_t(std::istream& in);

  /// What comes next: more than `max_row_bytes`, or else all that is left.
  std::string_view ahead();
  /// Moves past the start of that. Throws if it is too long for a row.
  void skip(std::string_view text);
  /// The number of the line that comes next.
  std::uint32_t line() const noexcept { return line_; }

 private:
  std::string read(std::size_t bytes);
  void append(const std::string& bytes);

  std::istream& in_;
  std::shared_ptr<void> from_utf16_;
  std::string undecoded_;
  std::string text_;
  std::size_t position_ = 0;
  std::uint32_t line_ = 1;
};

}  // namespace gantry::traces
