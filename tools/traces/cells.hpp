#pragma once

// What spreadsheets and Windows do to text and to whole numbers, undone.

#include <iconv.h>

#include <boost/tokenizer.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gantry::traces {

/// Text with no byte order mark, in an encoding that ASCII is part of.
inline std::string decode(std::string bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return bytes.substr(3);
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter != reinterpret_cast<iconv_t>(-1)) {
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
  }
  if (in_left != 0) throw std::runtime_error("it starts as UTF-16, but is not");
  text.resize(text.size() - out_left);
  return text;
}

/// A row's cells, unquoted, trimmed and in lower case.
inline std::vector<std::string> split(std::string_view row, char separator) {
  using rule_t = boost::escaped_list_separator<char>;
  const boost::tokenizer<rule_t, const char*> tokens(row.data(), row.data() + row.size(),
                                                     rule_t("", std::string(1, separator), "\""));
  std::vector<std::string> cells;
  for (std::string cell : tokens) {
    constexpr std::string_view blanks = " \t\xc2\xa0";  // With the two bytes of a no-break space.
    cell.erase(cell.find_last_not_of(blanks) + 1).erase(0, cell.find_first_not_of(blanks));
    for (char& c : cell) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    cells.push_back(std::move(cell));
  }
  return cells;
}

/// Reads whole numbers, with or without thousands marks and zero decimals.
class number_reader_t {
 public:
  /// `thousands` is the mark that the file is known to use, or 0.
  explicit number_reader_t(char thousands) : thousands_(thousands) {}

  std::size_t read(const std::string& cell) {
    std::string_view whole = cell;
    if (const std::size_t mark = cell.find_last_of(".,");
        mark != std::string::npos && ends_in_zeros(cell, mark)) {
      const bool as_thousands = cell.size() - mark == 4 && is_grouped(cell);
      const bool alone = mark <= 3;  // As in 4.000, which may be 4 or 4000.
      if (as_thousands && alone && thousands_ == 0) {
        throw std::runtime_error("'" + cell + "' has two readings; save the column as plain digits");
      }
      if (!as_thousands || (alone && cell[mark] != thousands_)) whole = whole.substr(0, mark);
    }

    std::string digits(whole);
    if (is_grouped(whole)) {
      thousands_ = whole[whole.find_first_not_of(digit_set)];
      std::erase_if(digits, [](char c) { return !is_digit(c); });
    }
    std::size_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error == std::errc::result_out_of_range) throw std::runtime_error("'" + cell + "' is too large");
    if (error == std::errc() && end == digits.data() + digits.size()) return value;
    if (cell.find("e+") != std::string::npos) {
      throw std::runtime_error("'" + cell + "' may have been rounded; save the column as plain digits");
    }
    throw std::runtime_error("'" + cell + "' is not a whole number of bytes");
  }

 private:
  static constexpr std::string_view digit_set = "0123456789";

  static bool is_digit(char c) { return c >= '0' && c <= '9'; }

  static bool ends_in_zeros(const std::string& cell, std::size_t mark) {
    return mark + 1 < cell.size() && cell.find_first_not_of('0', mark + 1) == std::string::npos;
  }

  /// One to three digits, and then groups of three behind one kind of mark.
  static bool is_grouped(std::string_view text) {
    const std::size_t lead = text.find_first_not_of(digit_set);
    if (lead == 0 || lead > 3 || text[0] == '0') return false;
    text.remove_prefix(lead);
    for (const std::string_view mark :
         {",", ".", " ", "'", "\xa0", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"}) {
      std::string_view rest = text;
      while (rest.starts_with(mark) && rest.size() >= mark.size() + 3 &&
             std::ranges::all_of(rest.substr(mark.size(), 3), is_digit)) {
        rest.remove_prefix(mark.size() + 3);
      }
      if (rest.empty()) return true;
    }
    return false;
  }

  char thousands_;
};

}  // namespace gantry::traces
