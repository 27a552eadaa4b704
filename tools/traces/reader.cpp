#include <fmt/format.h>

#include <cerrno>
#include <fstream>
#include <optional>
#include <sstream>
#include <system_error>
#include <unordered_map>

#include "traces/cells.hpp"
#include "traces/trace.hpp"

namespace gantry::traces {
namespace {

using cells_t = std::vector<std::string>;

struct header_t {
  char separator;
  cells_t names;

  static std::optional<header_t> of(std::string_view row) {
    for (const char separator : {',', ';', '\t', '|'}) {
      header_t header{separator, split(row, separator)};
      const auto count = [&](const char* name) { return std::ranges::count(header.names, name); };
      if (count("op") == 0 || count("id") == 0 || count("bytes") == 0) continue;
      for (const char* const name : {"op", "id", "bytes", "stream", "space"}) {
        if (count(name) > 1) throw std::runtime_error(fmt::format("the column '{}' appears twice", name));
      }
      return header;
    }
    return std::nullopt;
  }

  /// Empty if the file or the row lacks the column.
  std::string cell(const cells_t& cells, std::string_view name) const {
    const auto column = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    return column < std::min(names.size(), cells.size()) ? cells[column] : std::string();
  }
};

memory_space_t parse_space(const std::string& name) {
  if (name.empty() || name == "device" || name == "0") return memory_space_device;
  if (name == "host" || name == "pinned" || name == "1") return memory_space_host;
  if (name == "managed" || name == "2") return memory_space_managed;
  throw std::runtime_error(fmt::format("the space '{}' is not device, host or managed", name));
}

class builder_t {
 public:
  explicit builder_t(header_t header)
      : header_(std::move(header)), numbers_(header_.separator == ',' ? ',' : 0) {}

  void add_row(std::string_view row, std::uint32_t line) {
    cells_t cells = split(row, header_.separator);
    if (cells == header_.names) return;
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty()) return;
    if (cells.size() > header_.names.size()) {
      throw std::runtime_error(
          fmt::format("there are {} cells under {} columns", cells.size(), header_.names.size()));
    }
    const std::string op = header_.cell(cells, "op");
    if (op != "alloc" && op != "free")
      throw std::runtime_error(fmt::format("the op '{}' is not alloc or free", op));
    const std::string id = header_.cell(cells, "id");
    if (id.empty()) throw std::runtime_error("the id is missing");

    step_t step = op == "alloc" ? open_block(id, cells) : close_block(id, cells);
    step.stream = streams_.try_emplace(header_.cell(cells, "stream"), streams_.size()).first->second;
    step.line = line;
    if (step.is_alloc) live_blocks_[id] = step;
    trace_.steps.push_back(step);
  }

  trace_t finish() && {
    for (auto& [id, step] : live_blocks_) trace_.leftovers.emplace_back(step).is_alloc = false;
    std::ranges::sort(trace_.leftovers, {}, &step_t::line);
    trace_.streams = std::max<std::size_t>(streams_.size(), 1);
    return std::move(trace_);
  }

 private:
  step_t open_block(const std::string& id, const cells_t& cells) {
    if (const auto found = live_blocks_.find(id); found != live_blocks_.end()) {
      throw std::runtime_error(fmt::format("block {} is still live from line {}", id, found->second.line));
    }
    const std::string bytes = header_.cell(cells, "bytes");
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

  step_t close_block(const std::string& id, const cells_t& cells) {
    const auto entry = live_blocks_.extract(id);
    if (!entry) throw std::runtime_error(fmt::format("block {} is freed, but is not live", id));
    step_t step = entry.mapped();
    const std::string bytes = header_.cell(cells, "bytes");
    if (!bytes.empty() && numbers_.read(bytes) != step.bytes) {
      throw std::runtime_error(fmt::format("block {} is freed as {} bytes, but line {} gave it {}", id, bytes,
                                           step.line, step.bytes));
    }
    if (const std::string space = header_.cell(cells, "space");
        !space.empty() && parse_space(space) != step.space) {
      throw std::runtime_error(
          fmt::format("block {} is freed in another space than line {} gave it", id, step.line));
    }
    live_[step.space] -= step.bytes;
    spare_slots_.push_back(step.slot);
    step.is_alloc = false;
    return step;
  }

  header_t header_;
  number_reader_t numbers_;
  trace_t trace_;
  std::unordered_map<std::string, step_t> live_blocks_;
  std::unordered_map<std::string, std::uint32_t> streams_;
  std::vector<std::uint32_t> spare_slots_;
  std::array<std::size_t, 3> live_{};
};

/// Takes one line off `text`, whichever of LF, CRLF and CR ends it.
std::string_view next_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

}  // namespace

trace_t parse_trace(std::string text, const std::string& name) {
  std::optional<builder_t> builder;
  std::uint32_t line = 0;
  try {
    text = decode(std::move(text));
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view row = next_line(rest);
      ++line;
      if (builder) {
        builder->add_row(row, line);
      } else if (auto header = header_t::of(row)) {  // Whatever comes before the header is a title.
        builder.emplace(std::move(*header));
      }
    }
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("gantry: {}, line {}: {}", name, std::max(line, 1U), error.what()));
  }
  if (!builder)
    throw std::runtime_error(fmt::format("gantry: {} has no header with the columns op, id and bytes", name));
  return std::move(*builder).finish();
}

trace_t read_trace(const std::filesystem::path& file) {
  const std::ifstream in(file, std::ios::binary);
  if (!in || std::filesystem::is_directory(file)) {
    throw std::system_error(in ? EISDIR : errno, std::generic_category(),
                            "gantry: cannot read " + file.string());
  }
  std::ostringstream text;
  text << in.rdbuf();
  return parse_trace(std::move(text).str(), file.string());
}

}  // namespace gantry::traces
