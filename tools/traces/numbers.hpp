#pragma once

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>

#include "traces/csv.hpp"

namespace gantry::traces {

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
        throw std::runtime_error("'" + excerpt(cell) + "' has two readings; save the column as plain digits");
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
    if (error == std::errc::result_out_of_range)
      throw std::runtime_error("'" + excerpt(cell) + "' is too large");
    if (error == std::errc() && end == digits.data() + digits.size()) return value;
    if (cell.find("e+") != std::string::npos) {
      throw std::runtime_error("'" + excerpt(cell) +
                               "' may have been rounded; save the column as plain digits");
    }
    throw std::runtime_error("'" + excerpt(cell) + "' is not a whole number of bytes");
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
