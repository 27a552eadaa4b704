// Indexes the lines of a text under several contexts. The text is read once, a piece at a time, so it may be
// a pipe and of any size.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <fstream>
#include <iostream>
#include <random>
#include <span>
#include <sstream>
#include <system_error>

#include <gantry/alloc.hpp>

#include "async_context.hpp"
#include "lines.hpp"

namespace {

constexpr std::size_t piece_bytes = std::size_t{16} << 20;

struct run_t {
  const char* name;
  std::unique_ptr<gantry::context_t> context;
  lines_t lines{};
  double seconds = 0;
  std::unique_ptr<gantry::profiling_context_t> profiler = nullptr;

  void add(std::span<const char> text, bool first) {
    const auto piece = gantry::to_mem(text, *context);
    if (first) index_lines(lines, piece, *context);  // Untimed: it loads the kernels and fills the pool.
    context->timer_begin();
    lines = index_lines(lines, piece, *context);
    seconds += context->timer_end();
    if (profiler && first)
      index_lines(lines, piece, *profiler);  // Apart, since its events cost microseconds.
  }
};

std::vector<run_t> make_runs() {
  std::vector<run_t> runs;
  auto context = gantry::make_context();
  if (context->is_host()) {
    fmt::print("context: host, as there is no usable GPU ({} threads)\n",
               context->props().multiProcessorCount);
    runs.push_back({.name = "host", .context = std::move(context)});
  } else {
    fmt::print("context: caching, on {}\n", gantry::device_prop_string(*context));
    runs.push_back({.name = "standard", .context = std::make_unique<gantry::standard_context_t>()});
    runs.push_back({.name = "caching", .context = std::move(context)});
    runs.push_back({.name = "custom (cudaMallocAsync)", .context = std::make_unique<async_context_t>()});
  }
  run_t& usual = runs[runs.size() / 2];
  usual.profiler = std::make_unique<gantry::profiling_context_t>(*usual.context);
  return runs;
}

std::string generated_text() {
  std::string text;
  std::mt19937 random(1);
  while (text.size() < 4 * piece_bytes) text.append(random() % 121, 'x').push_back('\n');
  return text;
}

void report(std::istream& text, const std::string& name) {
  const auto fail = [&] { throw std::system_error(errno, std::generic_category(), "cannot read " + name); };
  text.peek();
  if (text.fail()) fail();

  std::vector<run_t> runs = make_runs();
  std::vector<char> piece(piece_bytes);
  std::int64_t bytes = 0;
  for (; text.read(piece.data(), piece_bytes).gcount() > 0; bytes += text.gcount()) {
    for (run_t& run : runs) run.add(std::span(piece).first(text.gcount()), bytes == 0);
  }
  if (text.bad()) fail();

  const lines_t& lines = runs[0].lines;
  for (const run_t& run : runs) {
    if (run.lines != lines) throw std::logic_error("the contexts disagree");
  }
  fmt::print("input: {}, {} bytes\nlines: {}\nlongest line: {}\n", name, bytes, lines.newlines,
             lines.longest);
  fmt::print("\n{:<26}{:>12}{:>10}\n", "context", "time (ms)", "GB/s");
  for (const run_t& run : runs) {
    const double rate = bytes == 0 ? 0 : static_cast<double>(bytes) / run.seconds;
    fmt::print("{:<26}{:>12.3f}{:>10.2f}\n", run.name, run.seconds * 1e3, rate / 1e9);
  }
  fmt::print("Times cover allocation, transform, scan and reduce, but not reading or uploading.\n");
  for (const run_t& run : runs) {
    if (run.profiler)
      std::cout << "\nprofile of the " << run.name << " context, on up to 16 MiB\n" << run.profiler->report();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Counts the newlines of a text, as wc -l does, and finds its longest line in bytes.");
  std::optional<std::string> path;
  app.add_option("FILE", path, "The text; without it, one is generated");
  CLI11_PARSE(app, argc, argv);
  if (path) {
    std::ifstream file(*path, std::ios::binary);
    report(file, *path);
  } else {
    std::istringstream text(generated_text());
    report(text, "generated text");
  }
} catch (const std::exception& error) {
  std::cerr << "demo: " << error.what() << '\n';
  return EXIT_FAILURE;
}
