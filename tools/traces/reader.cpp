#include <fmt/format.h>

#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <system_error>
#include <unordered_map>

#include "traces/csv.hpp"
#include "traces/numbers.hpp"
#include "traces/trace.hpp"

namespace gantry::traces {
namespace {

std::string lower(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

/// What a kind of file calls its columns and its two operations.
struct dialect_t {
  const char* op;
  const char* id;
  const char* bytes;
  const char* alloc;
  bool is_rmm;
};

constexpr std::array dialects{dialect_t{"op", "id", "bytes", "alloc", false},
                              dialect_t{"action", "pointer", "size", "allocate", true}};

struct header_t {
  dialect_t dialect;
  char separator;
  cells_t names;
  std::size_t bytes;  ///< Of its row.

  /// The one that `text` starts with, if it does.
  static std::optional<header_t> of(std::string_view text) {
    for (const char separator : {',', ';', '\t', '|'}) {
      auto [names, row] = parse_row(text, separator);
      std::ranges::transform(names, names.begin(), lower);
      const auto count = [&all = names](const char* name) { return std::ranges::count(all, name); };
      for (const dialect_t& dialect : dialects) {
        if (count(dialect.op) == 0 || count(dialect.id) == 0 || count(dialect.bytes) == 0) continue;
        for (const char* const name : {dialect.op, dialect.id, dialect.bytes, "stream", "space"}) {
          if (count(name) > 1) throw std::runtime_error(fmt::format("the column '{}' appears twice", name));
        }
        return header_t{dialect, separator, std::move(names), row.size()};
      }
    }
    return std::nullopt;
  }

  /// Empty if the file or the row lacks the column.
  std::string cell(const cells_t& cells, std::string_view name) const {
    const auto column = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    return column < std::min(names.size(), cells.size()) ? cells[column] : std::string();
  }

  /// The first row of `rows`. Two stray quotes, such as ditto marks, do not swallow the rows between them.
  row_t first_row(std::string_view rows) const {
    row_t row = parse_row(rows, separator);
    const std::string_view first = first_line(row.text);
    for (std::string_view rest = row.text.substr(first.size()); !rest.empty();
         rest.remove_prefix(first_line(rest).size())) {
      const cells_t cells = parse_row(first_line(rest), separator).cells;
      const std::string op = lower(cell(cells, dialect.op));
      if ((op == dialect.alloc || op == "free") && !cell(cells, dialect.id).empty())
        return parse_row(first, separator);
    }
    return row;
  }
};

memory_space_t parse_space(const std::string& cell) {
  const std::string name = lower(cell);
  if (name.empty() || name == "device" || name == "0") return memory_space_device;
  if (name == "host" || name == "pinned" || name == "1") return memory_space_host;
  if (name == "managed" || name == "2") return memory_space_managed;
  throw std::runtime_error(fmt::format("the space '{}' is not device, host or managed", excerpt(cell)));
}

class builder_t {
 public:
  explicit builder_t(header_t header)
      : header_(std::move(header)), numbers_(header_.separator == ',' ? ',' : 0) {}

  void add_row(cells_t cells, std::uint32_t line) {
    if (std::ranges::equal(cells, header_.names, {}, lower)) return;
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty()) return;
    if (cells.size() > header_.names.size()) {
      throw std::runtime_error(
          fmt::format("there are {} cells under {} columns", cells.size(), header_.names.size()));
    }
    const dialect_t& dialect = header_.dialect;
    const std::string op = lower(header_.cell(cells, dialect.op));
    if (dialect.is_rmm && op == "allocate failure") return;
    if (op != dialect.alloc && op != "free") {
      throw std::runtime_error(
          fmt::format("the {} '{}' is not {} or free", dialect.op, excerpt(op), dialect.alloc));
    }
    const std::string id = header_.cell(cells, dialect.id);
    if (id.empty()) throw std::runtime_error(fmt::format("the {} is missing", dialect.id));
    if (dialect.is_rmm && is_null(id)) return;  // RMM logs its empty blocks.

    step_t step = op == "free" ? close_block(id, cells) : open_block(id, cells);
    step.stream = streams_.try_emplace(stream_of(cells), streams_.size()).first->second;
    step.line = line;
    if (step.is_alloc) live_blocks_[{lower(id), id}] = step;
    trace_.steps.push_back(step);
  }

  trace_t finish() && {
    for (auto& [id, step] : live_blocks_) trace_.leftovers.emplace_back(step).is_alloc = false;
    std::ranges::sort(trace_.leftovers, {}, &step_t::line);
    trace_.streams = std::max<std::size_t>(streams_.size(), 1);
    return std::move(trace_);
  }

 private:
  using blocks_t =
      std::map<std::pair<std::string, std::string>, step_t>;  // By id: in lower case, and as it is.

  static bool is_null(const std::string& pointer) {
    return lower(pointer) == "(nil)" || pointer.find_first_not_of("0xX") == std::string::npos;
  }

  std::string stream_of(const cells_t& cells) const {
    std::string stream = lower(header_.cell(cells, "stream"));
    if (!header_.dialect.is_rmm) return stream;
    // RMM logs handles. CUDA has two for the legacy stream, and one for all the per-thread streams.
    if (stream.starts_with("0x")) stream.erase(0, 2);
    if (is_null(stream)) return "1";
    return stream == "2" ? "thread " + header_.cell(cells, "thread") : stream;
  }

  step_t open_block(const std::string& id, const cells_t& cells) {
    if (const auto found = live_blocks_.find({lower(id), id}); found != live_blocks_.end()) {
      throw std::runtime_error(
          fmt::format("block {} is still live from line {}", excerpt(id), found->second.line));
    }
    const std::string bytes = lower(header_.cell(cells, header_.dialect.bytes));
    if (bytes.empty()) throw std::runtime_error("the bytes are missing");
    step_t step{.bytes = numbers_.read(bytes)};
    step.space = parse_space(header_.cell(cells, "space"));
    if (__builtin_add_overflow(live_[step.space], step.bytes, &live_[step.space])) {
      throw std::runtime_error("more bytes are live than an address can span");
    }
    trace_.peak_live[step.space] = std::max(trace_.peak_live[step.space], live_[step.space]);
    if (spare_slots_.empty()) spare_slots_.push_back(trace_.slots++);
    step.slot = spare_slots_.back();
    spare_slots_.pop_back();
    return step;
  }

  /// An id may come back in another letter case, as long as that leaves no doubt.
  blocks_t::iterator find_block(const std::string& id) {
    const std::string folded = lower(id);
    if (const auto exact = live_blocks_.find({folded, id}); exact != live_blocks_.end()) return exact;
    const auto matches = [&](auto block) {
      return block != live_blocks_.end() && block->first.first == folded;
    };
    const auto first = live_blocks_.lower_bound({folded, ""});
    if (!matches(first))
      throw std::runtime_error(fmt::format("block {} is freed, but is not live", excerpt(id)));
    if (!matches(std::next(first))) return first;
    throw std::runtime_error(
        fmt::format("block {} is not live, and several differ from it only in letter case", excerpt(id)));
  }

  step_t close_block(const std::string& id, const cells_t& cells) {
    step_t step = live_blocks_.extract(find_block(id)).mapped();
    const std::string bytes = lower(header_.cell(cells, header_.dialect.bytes));
    if (!bytes.empty() && numbers_.read(bytes) != step.bytes) {
      throw std::runtime_error(fmt::format("block {} is freed as {} bytes, but line {} gave it {}",
                                           excerpt(id), excerpt(bytes), step.line, step.bytes));
    }
    if (const std::string space = header_.cell(cells, "space");
        !space.empty() && parse_space(space) != step.space) {
      throw std::runtime_error(
          fmt::format("block {} is freed in another space than line {} gave it", excerpt(id), step.line));
    }
    live_[step.space] -= step.bytes;
    spare_slots_.push_back(step.slot);
    step.is_alloc = false;
    return step;
  }

  header_t header_;
  number_reader_t numbers_;
  trace_t trace_;
  blocks_t live_blocks_;
  std::unordered_map<std::string, std::uint32_t> streams_;
  std::vector<std::uint32_t> spare_slots_;
  std::array<std::size_t, 3> live_{};
};

/// Whatever comes before the header is a title.
std::optional<header_t> find_header(text_reader_t& text, std::uint32_t& line) {
  for (std::size_t title = 0; title <= max_row_bytes && !text.ahead().empty();) {
    line = text.line();
    std::optional<header_t> header = header_t::of(text.ahead());
    const std::string_view row = header ? text.ahead().substr(0, header->bytes) : first_line(text.ahead());
    text.skip(row);
    if (header) return header;
    title += row.size();
  }
  return std::nullopt;
}

trace_t read_rows(std::istream& in, const std::string& name) {
  std::uint32_t line = 1;
  try {
    text_reader_t text(in);
    if (const std::optional<header_t> header = find_header(text, line)) {
      builder_t builder(*header);
      for (line = text.line(); !text.ahead().empty(); line = text.line()) {
        row_t row = header->first_row(text.ahead());
        text.skip(row.text);
        builder.add_row(std::move(row.cells), line);
      }
      return std::move(builder).finish();
    }
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("gantry: {}, line {}: {}", name, line, error.what()));
  } catch (const std::bad_alloc&) {
    throw std::runtime_error(
        fmt::format("gantry: {}, line {}: the trace does not fit in memory", name, line));
  }
  throw std::runtime_error(
      fmt::format("gantry: {} has no header in its first MiB with the columns op, id and bytes, or RMM's "
                  "Action, Pointer and Size",
                  name));
}

}  // namespace

trace_t parse_trace(std::string text, const std::string& name) {
  std::istringstream in(std::move(text));
  return read_rows(in, name);
}

trace_t read_trace(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  if (!in) throw std::system_error(errno, std::generic_category(), "gantry: cannot read " + file.string());
  return read_rows(in, file.string());
}

}  // namespace gantry::traces
