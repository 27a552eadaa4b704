#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "support/command.hpp"
#include "support/test.hpp"

using namespace gantry::test;
using namespace std::string_literals;

namespace {

constexpr std::size_t piece = std::size_t{16} << 20;  // What the demo reads at a time.

void check_report(const std::string& command, std::int64_t lines, std::int64_t longest) {
  const outcome_t outcome = run_command(command);
  BOOST_TEST_INFO_SCOPE(outcome.output);
  BOOST_TEST(outcome.status == 0);
  BOOST_TEST(outcome.has(on_gpu() ? "context: caching" : "context: host"));
  BOOST_TEST(outcome.has("\ntransform") == (lines + longest > 0));  // In the profile.
  BOOST_TEST(outcome.has("\ncustom") == on_gpu());
  BOOST_TEST(
      outcome.has("\nlines: " + std::to_string(lines) + "\nlongest line: " + std::to_string(longest) + "\n"));
}

struct file_t {
  file_t() = default;
  file_t(const file_t&) = delete;
  file_t& operator=(const file_t&) = delete;
  ~file_t() { static_cast<void>(std::remove(path.c_str())); }

  /// Compares the demo with a serial count.
  void check(const std::string& text, bool piped = false) const {
    std::ofstream(path, std::ios::binary) << text;
    std::int64_t lines = 0;
    std::int64_t longest = 0;
    std::int64_t length = 0;
    for (const char c : text) {
      lines += c == '\n' ? 1 : 0;
      length = c == '\n' ? 0 : length + 1;
      longest = std::max(longest, length);
    }
    check_report(piped ? "cat " + quoted + " | " + demo + " /dev/stdin" : demo + " " + quoted, lines,
                 longest);
  }

  std::string demo = "'" DEMO "'";
  std::string path = std::filesystem::temp_directory_path() / ("gantry demo " + std::to_string(getpid()));
  std::string quoted = "'" + path + "'";
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(the_demo, file_t)

BOOST_AUTO_TEST_CASE(small_texts_match_a_serial_count) {
  for (const std::string& text : {""s, "\n"s, "a\nno final newline"s, "\xff\0\r\n\n\xc3\xa9\r\n"s})
    check(text);
}

BOOST_AUTO_TEST_CASE(lines_cross_the_pieces_of_a_pipe) {
  std::mt19937 random(7);
  std::string text;
  while (text.size() < piece - 1000) text.append(random() % 300, 'x').push_back('\n');
  text.resize(2 * piece + 5, 'y');  // One line spans three pieces, and the next ends with the third.
  text += '\n';
  text.resize(3 * piece - 1, 'z');
  check(text + "\n\nend", true);
}

BOOST_AUTO_TEST_CASE(a_line_may_be_over_4_gib) {
  constexpr std::int64_t length = (std::int64_t{1} << 32) + 12'345;
  std::ofstream file(path, std::ios::binary);
  file << "first\n";
  file.seekp(length, std::ios::cur) << "\nlast" << std::flush;  // A hole, which reads as zeros.
  check_report(demo + " " + quoted, 2, length);
}

BOOST_AUTO_TEST_CASE(without_a_file_a_text_is_generated) {
  const outcome_t outcome = run_command(demo);
  BOOST_TEST((outcome.status == 0 && outcome.has("\nlongest line: 120\n")), outcome.output);
}

BOOST_AUTO_TEST_CASE(an_unreadable_file_is_named) {
  const outcome_t missing = run_command(demo + " " + quoted);
  BOOST_TEST((missing.status == 1 && missing.has("cannot read " + path + ": No such file")), missing.output);
  const outcome_t folder = run_command(demo + " .");
  BOOST_TEST((folder.status == 1 && folder.has("cannot read .: Is a directory")), folder.output);
}

BOOST_AUTO_TEST_SUITE_END()
