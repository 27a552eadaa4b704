#include "traces/csv.hpp"

#include <iconv.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/spirit/home/x3.hpp>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace gantry::traces {

row_t parse_row(std::string_view text, char separator) {
  namespace x3 = boost::spirit::x3;
  const auto any = x3::standard::char_;
  const auto line_end = x3::lit("\r\n") | '\n' | '\r' | x3::eoi;
  const auto cell_end = x3::lit(separator) | line_end;
  const auto blanks = *((x3::lit(' ') | '\t' | "\xc2\xa0") - cell_end);
  const auto quoted = blanks >> '"' >> *((any - '"') | "\"\"") >> '"' >> blanks >> &cell_end;
  // Quotes that start a word may still hide a separator, as in: say "a, b". An inch mark, as in 5", does not.
  const auto phrase = '"' >> *(any - '"' - line_end) >> '"';
  const auto bare = -phrase >> *(((x3::lit(' ') | '=') >> phrase) | (any - cell_end));

  row_t row;
  const auto keep = [&](auto& match) {
    row.cells.emplace_back(x3::_attr(match).begin(), x3::_attr(match).end());
  };
  const auto unquote = [&](auto& match) {
    keep(match);
    std::string& cell = row.cells.back();
    cell.erase(cell.rfind('"')).erase(0, cell.find('"') + 1);
    boost::replace_all(cell, "\"\"", "\"");
  };
  const char* next = text.data();
  x3::parse(next, text.data() + text.size(),
            ((x3::raw[quoted][unquote] | x3::raw[bare][keep]) % separator) >> line_end);
  row.text = text.substr(0, next - text.data());
  for (std::string& cell : row.cells) {
    constexpr std::string_view padding = " \t\r\n\xc2\xa0";  // With the two bytes of a no-break space.
    cell.erase(cell.find_last_not_of(padding) + 1).erase(0, cell.find_first_not_of(padding));
  }
  return row;
}

std::string_view first_line(std::string_view text) {
  const auto end = static_cast<std::size_t>(
      std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; }) - text.begin());
  return text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
}

std::string excerpt(std::string_view cell) {
  constexpr std::size_t most = 40;
  std::string text(cell.substr(0, most));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, '?');
  return cell.size() > most ? text + "..." : text;
}

text_reader_t::text_reader_t(std::istream& in) : in_(in) {
  const std::string start = read(3);
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == reinterpret_cast<iconv_t>(-1))
      throw std::system_error(errno, std::generic_category(), "UTF-16");
    from_utf16_.reset(converter, iconv_close);
  }
  if (start != "\xef\xbb\xbf") append(start);
}

std::string text_reader_t::read(std::size_t bytes) {
  std::string data(bytes, '\0');
  in_.read(data.data(), std::ssize(data));
  if (in_.bad()) throw std::system_error(errno, std::generic_category(), "cannot read it");
  data.resize(in_.gcount());
  return data;
}

void text_reader_t::append(const std::string& bytes) {
  if (!from_utf16_) {
    text_ += bytes;
    return;
  }
  undecoded_ += bytes;
  std::string text(undecoded_.size() * 2, '\0');
  char* in = undecoded_.data();
  char* out = text.data();
  std::size_t in_left = undecoded_.size();
  std::size_t out_left = text.size();
  iconv(from_utf16_.get(), &in, &in_left, &out, &out_left);
  // The last character may be cut in two, unless it is the file's.
  if (in_left > (in_.eof() ? 0 : 3)) throw std::runtime_error("it starts as UTF-16, but is not");
  undecoded_.erase(0, undecoded_.size() - in_left);
  text_.append(text.data(), out);
}

std::string_view text_reader_t::ahead() {
  while (text_.size() - position_ <= max_row_bytes && !in_.eof()) {
    text_.erase(0, std::exchange(position_, 0));
    append(read(max_row_bytes));
  }
  return std::string_view(text_).substr(position_, max_row_bytes + 1);
}

void text_reader_t::skip(std::string_view text) {
  if (text.size() > max_row_bytes) throw std::runtime_error("the row is longer than 1 MiB");
  position_ += text.size();
  for (; !text.empty(); text.remove_prefix(first_line(text).size())) {
    if (line_ == UINT32_MAX) throw std::runtime_error("there are too many lines");
    ++line_;
  }
}

}  // namespace gantry::traces
