// Recording, reading and drawing traces, and the pool's footprint on them.

#include <boost/property_tree/xml_parser.hpp>

#include <cmath>
#include <random>

#include "rig.hpp"
#include "support/command.hpp"
#include "traces/csv.hpp"
#include "traces/picture.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace gantry::traces;

namespace {

trace_t parse(const std::string& text) { return parse_trace(text, "t.csv"); }

/// As "+4 +8 -4".
std::string outline(const trace_t& trace) {
  std::string text;
  for (const step_t& step : trace.steps) text += (step.is_alloc ? " +" : " -") + std::to_string(step.bytes);
  return text.substr(1);
}

/// Jobs of widely varying size, each with temporaries and perhaps a result that stays for a while.
trace_t generate(unsigned seed) {
  std::mt19937 random(seed);
  std::string text = "op,id,bytes\n";
  std::vector<int> temporaries;
  std::vector<int> results;
  const auto free_any = [&](std::vector<int>& ids) {
    const auto id = ids.begin() + random() % ids.size();
    text += "free," + std::to_string(*id) + ",\n";
    ids.erase(id);
  };
  for (int id = 0; id < 3000;) {
    const auto rows = static_cast<std::size_t>(std::pow(10, 3 + random() % 460 / 100.0));
    for (int i = 0; i < 20; ++i) {
      text += "alloc," + std::to_string(id) + ',' + std::to_string(rows * (1 + random() % 8)) + '\n';
      (random() % 40 == 0 ? results : temporaries).push_back(id++);
      while (!temporaries.empty() && random() % 3 == 0) free_any(temporaries);
    }
    while (!temporaries.empty()) free_any(temporaries);
    while (results.size() > 30) free_any(results);
  }
  return parse(text);
}

/// Peak reserved over peak live. It also checks that the pool lives with a limit just above the peak.
double footprint(const trace_t& trace) {
  const auto peak_reserved = [&](std::size_t limit) {
    const rig_t rig;
    player_t player(trace, std::make_shared<pool_t>(pool_options_t{.limit = limit}, rig.device), rig.device);
    std::vector<void*> slots(trace.slots);
    play(trace.steps, slots, player);
    play(trace.leftovers, slots, player);
    return player.stats(memory_space_device).peak_reserved;
  };
  const std::size_t live = trace.peak_live[memory_space_device];
  const std::size_t limit = live / 100 * 103 + 64 * mib;
  BOOST_TEST(peak_reserved(limit) <= limit);
  return 1.0 * peak_reserved(no_limit) / live;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(trace_files, *host_only())

BOOST_AUTO_TEST_CASE(the_footprint_is_tight_on_real_traces) {
  BOOST_TEST(footprint(read_trace(GANTRY_TRACES "/gpt2_train.csv")) <= 1.08);
  BOOST_TEST(footprint(read_trace(GANTRY_TRACES "/llama_generate.csv")) <= 1.06);
  BOOST_TEST(footprint(read_trace(GANTRY_TRACES "/dataframe_ops.csv")) <= 1.25);
}

BOOST_AUTO_TEST_CASE(the_footprint_is_tight_on_generated_traces) {
  for (unsigned seed = 0; seed < 8; ++seed) BOOST_TEST(footprint(generate(seed)) <= 1.25, "seed " << seed);
}

BOOST_AUTO_TEST_CASE(a_recording_reads_back) {
  const scratch_file_t file("");
  const rig_t rig;
  {
    const auto recorder = with_trace(make_runtime_allocator(rig.device), file.path);
    const stream_t a(rig, *recorder);
    const stream_t b(rig, *recorder);
    void* const block = a.alloc(1'000'000);
    b.alloc(7, memory_space_host);
    b.free(block);
  }
  const trace_t trace = read_trace(file.path);
  BOOST_TEST(outline(trace) == "+1000000 +7 -1000000");
  BOOST_TEST((trace.streams == 2 && trace.steps[0].stream == 0 && trace.steps[2].stream == 1));
  BOOST_TEST((trace.peak_live == std::array<std::size_t, 3>{1'000'000, 7, 0}));
  BOOST_TEST(trace.leftovers.size() == 1);
}

BOOST_AUTO_TEST_CASE(files_saved_again_read_the_same) {
  std::string utf16 = "\xff\xfe";
  for (const char c :
       std::string("op\tid\tbytes\r\nalloc\t0\t1048576\r\nalloc\t1\t4000\r\nfree\t0\t1048576\r\n"))
    utf16 += {c, '\0'};
  for (const std::string& text : std::vector<std::string>{
           "op,id,bytes\nalloc,0,1048576\nalloc,1,4000\nfree,0,1048576",
           "\xef\xbb\xbfop,id,bytes\r\nalloc,0,1048576\r\nalloc,1,4000\r\nfree,0,1048576\r\n,,\r\n",
           "op,id,bytes\ralloc,0,1048576\ralloc,1,4000\rfree,0,\r",
           "sep=;\nJob\n\n Bytes;ID;Op;X\n1.048.576;0;ALLOC;\"a;b\"\n4.000;1;Alloc\n1.048.576,00;0;free",
           "\"op\",\"id\",\"bytes\"\n\"alloc\",\"0\",\"1,048,576\"\nalloc,1,\"4,000\"\nfree,0,1048576.0\n",
           "op,id,bytes,stream,space\nalloc,f,1048576,a,device\nalloc,b,4000.000,a,\nfree,F,,b,device",
           "op,id,bytes\nalloc,aB3x,1048576\nalloc,Ab3X,4000\nfree,aB3x,1048576",
           "\"Job\nop,id,bytes,\"a\nb\"\nalloc,0,1048576,\"x\r\n\"\"y\"\", z\"\nalloc,1,4000\nfree,0,",
           "op,id,bytes,note\nalloc,0,1048576,say \"a,b\"\nalloc,1,4000\nfree,0,",
           "op,id,bytes,note\nalloc,0,1048576,\"\nalloc,1,4000,\"\nfree,0,,\"open", utf16}) {
    BOOST_TEST(outline(parse(text)) == "+1048576 +4000 -1048576", text);
  }
}

BOOST_AUTO_TEST_CASE(a_trace_of_the_first_release_opens_whole) {
  const trace_t trace = read_trace(GANTRY_SAMPLES "/release_1.csv");
  BOOST_TEST(outline(trace) == "+1 +1000 +5368709120 +4096 +777 -1000 +256 -5368709120 -4096 -1 +3 -256");
  BOOST_TEST((trace.streams == 4 && trace.leftovers.size() == 2));
  BOOST_TEST((trace.peak_live == std::array<std::size_t, 3>{5'368'710'121, 4096, 777}));
}

BOOST_AUTO_TEST_CASE(a_log_of_rmms_reads_as_it_is) {
  const trace_t trace = read_trace(GANTRY_SAMPLES "/rmm_log.csv");
  BOOST_TEST(outline(trace) == "+1000 +4096 -1000 +512 +64 -4096 -512");
  std::string streams;
  for (const step_t& step : trace.steps) streams += std::to_string(step.stream);
  BOOST_TEST(streams == "0102312");
  BOOST_CHECK_EXCEPTION(parse("Thread,Time,Action,Pointer,Size,Stream\n1,0,grow,0x10,8,0"),
                        std::runtime_error, says("line 2: the action 'grow' is not allocate or free"));
}

BOOST_AUTO_TEST_CASE(quotes_enclose_a_cell_or_are_plain_text) {
  BOOST_TEST(parse_row(" \"a,\"\"b\"\"\" ,\"c\"d,,\"e\r\nf", ',').cells ==
             (cells_t{"a,\"b\"", "\"c\"d", "", "\"e"}));
  const trace_t trace = parse("op,id,bytes,note,space,more\nalloc,0,8,5\" disk,host,3\" tape");
  BOOST_TEST(trace.peak_live[memory_space_host] == 8);
}

BOOST_AUTO_TEST_CASE(long_files_read_whole_and_endless_ones_are_refused) {
  std::string text = "op,id,bytes,note\r\n";
  for (int i = 0; i < 30'000; ++i)
    text += "alloc," + std::to_string(i) + ",1,\"" + std::string(i % 90, 'x') + "\n\"\r\n";
  std::string utf16 = "\xfe\xff";
  for (const char c : text) utf16 += c == 'x' ? std::string("\xd8\x3d\xde\x01") : std::string{'\0', c};
  for (const std::string& file : {text, utf16}) {
    const trace_t trace = parse(file);
    BOOST_TEST((trace.steps.size() == 30'000 && trace.steps.back().line == 60'000));
  }
  const auto is_refused = [](const auto& read, const std::string& fault) {
    BOOST_CHECK_EXCEPTION(read(), std::runtime_error, [&](const std::exception& error) {
      return says(fault)(error) && std::string_view(error.what()).size() < 200;
    });
  };
  is_refused([] { return read_trace("/dev/zero"); }, "line 1: the row is longer than 1 MiB");
  is_refused([] { return read_trace("/proc/self/mem"); }, "cannot read it: Input/output error");
  is_refused([] { return read_trace("/"); }, "Is a directory");
  is_refused([&] { return parse(utf16 + 'x'); }, "starts as UTF-16, but is not");
  is_refused([&] { return parse(std::string(2 * mib, '\n') + text); }, "no header in its first MiB");
  is_refused([&] { return parse(text + std::string(2 * mib, 'x')); }, "line 60002: the row is longer");
  const std::string cell(100'000, '7');
  for (const std::string& row : {cell, "free," + cell, "alloc,1," + cell, "alloc,1,8," + cell}) {
    is_refused([&] { return parse("op,id,bytes,space\n" + row); }, "777...");
  }
}

#ifdef GANTRY_COMMAND
BOOST_AUTO_TEST_CASE(the_command_refuses_what_would_do_harm) {
  const scratch_file_t file("op,id,bytes\nalloc,0,8\n");
  const std::string replay = GANTRY_COMMAND " replay --simulate ";
  const auto fails = [](const std::string& command, const std::string& fault) {
    const outcome_t outcome = run_command(command);
    BOOST_TEST((outcome.status != 0 && outcome.has(fault)), command << ": " << outcome.output);
  };
  const std::string path = file.path.string();
  fails(replay + path + " --svg /." + path, "names the trace itself");
  BOOST_TEST(outline(read_trace(path)) == "+8");
  fails(replay + path + " --limit -5", "cannot be negative");
  fails(replay + path + " > /dev/full", "cannot write the report");
  fails(GANTRY_COMMAND " devices > /dev/full", "cannot write the report");
  fails("ulimit -v 100000; (echo op,id,bytes; seq -f alloc,%.0f,1 9999999) | " + replay + "/dev/stdin",
        "does not fit in memory");
}
#endif

BOOST_AUTO_TEST_CASE(a_bad_row_is_refused_with_its_line) {
  for (const auto& [row, fault] : std::vector<std::pair<std::string, std::string>>{
           {"grow;1;8", "the op 'grow'"},
           {"alloc;;8", "the id is missing"},
           {"alloc;1", "the bytes are missing"},
           {"alloc;1;-8", "'-8' is not a whole number"},
           {"alloc;1;8,5", "'8,5' is not a whole number"},
           {"alloc;1;4.000", "'4.000' has two readings"},
           {"alloc;1;1,54E+08", "'1,54e+08' may have been rounded"},
           {"alloc;1;18446744073709551616", "'18446744073709551616' is too large"},
           {"alloc;1;18446744073709551615", "more bytes are live"},
           {"alloc;1;8;disk", "the space 'disk'"},
           {"alloc;1;8;host;9", "there are 5 cells under 4 columns"},
           {"alloc;0;8", "block 0 is still live from line 2"},
           {"free;1;8", "block 1 is freed, but is not live"},
           {"free;0;9", "block 0 is freed as 9 bytes, but line 2 gave it 8"},
           {"free;0;8;host", "block 0 is freed in another space"}}) {
    BOOST_CHECK_EXCEPTION(parse("op;id;bytes;space\r\nalloc;0;8\r\n\r\n" + row), std::runtime_error,
                          says("t.csv, line 4: " + fault));
  }
  BOOST_CHECK_EXCEPTION(parse("alloc,0,8\n"), std::runtime_error, says("no header"));
  BOOST_CHECK_EXCEPTION(read_trace("/no/such.csv"), std::system_error, says("/no/such.csv"));
}

BOOST_AUTO_TEST_CASE(the_picture_is_well_formed_and_shows_the_peak) {
  const auto picture = [](const std::string& rows) {
    const trace_t trace = parse("op,id,bytes\n" + rows);
    const rig_t rig;
    player_t player(trace, std::make_shared<pool_t>(pool_options_t{}, rig.device), rig.device);
    std::istringstream svg(draw(trace, player));
    boost::property_tree::ptree tree;
    boost::property_tree::read_xml(svg, tree);
    BOOST_TEST(tree.get_child("svg").count("path") == 2);
    return svg.str();
  };
  BOOST_TEST(picture("alloc,0,900\nalloc,1,5000000\nfree,0,\nalloc,2,800\n").find("(line 3): 2 blocks") !=
             std::string::npos);
  BOOST_TEST(picture("").find("No block") != std::string::npos);
}

BOOST_AUTO_TEST_SUITE_END()
