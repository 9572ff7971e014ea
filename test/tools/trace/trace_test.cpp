#include "tools/trace/trace.hpp"

#include <zlib.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <string>

#include "test/support/models.hpp"

namespace troupe::tools {
namespace {

using Catch::Contains;

const std::string header = "TIMESTAMP,ContextTokens,GeneratedTokens\n";

trace read_trace(const std::filesystem::path& file) {
  return std::get<trace>(read_traffic(file));
}

template <class Kind = trace>
Kind read_text(std::string_view text) {
  const test::temporary_folder folder;
  folder.write("trace", text);
  return std::get<Kind>(read_traffic(folder.path() / "trace"));
}

/// "arrival in out" of each request, with the arrival in whole milliseconds.
std::vector<std::string> rows(const trace& read) {
  std::vector<std::string> lines;
  for (const auto& request : read.requests) {
    const auto arrival = std::chrono::round<std::chrono::milliseconds>(request.arrival);
    lines.push_back(std::to_string(arrival.count()) + " " + std::to_string(request.input_tokens) +
                    " " + std::to_string(request.output_tokens));
  }
  return lines;
}

std::string as_utf16(std::string_view ascii) {
  std::string text = "\xFF\xFE";
  for (const char character : ascii) {
    text += {character, '\0'};
  }
  return text;
}

TEST_CASE("a trace reads the same however it was saved") {
  const std::string first = "2023-12-31 23:59:59.7500000,374,44";
  const std::string second = "2024-01-01 00:00:01.25,396,109";
  const std::string text = GENERATE_COPY(
      header + first + "\n" + second, header + second + "\n" + first + "\n",
      header + first + "\r" + second + "\r",
      "\xEF\xBB\xBF" + header + first + "\r\n\r\n,,\r\n" + second + ",\r\n",
      "Conversations\n\n" + header + first + "\n" + header + second,
      as_utf16(header + first + "\r\n" + second),
      "note;generated_tokens;Context Tokens;timestamp\n\"a;b\";44;374,0;2023-12-31 23:59:59,75\n"
      "; 109 ;\"396\";2024/1/1 0:00:01,25\n",
      header + "2023-12-31T23:59:59.75Z,374,44\n2024-01-01 05:30:01.25+05:30,396,109",
      header + "2023-12-31 15:59:59.75 -0800,374,44\n2024-01-01 00:00:01.25+00:00,396,109",
      header + "2023-12-31 23:59:59.75,3.74E+02,44.0\n" + second,
      R"({"timestamp": 7000, "input_length": 374, "output_length": 44.0, "hash_ids": null})"
      "\n"
      R"({"output_length": 109, "input_length": 396, "timestamp": 8500.0, "other": 1})");
  CAPTURE(text);
  CHECK(rows(read_text(text)) == std::vector<std::string>{"0 374 44", "1500 396 109"});
}

TEST_CASE("a bad trace is refused with its line and value") {
  const std::string time = "2023-11-16 18:15:46,";
  const std::string start = R"({"timestamp": 0, "input_length": 1, )";
  const auto [text, message] = GENERATE_COPY(table<std::string, std::string>({
      {"\n \n", "is empty"},
      {header, "has no requests"},
      {"a,b,c\n1,2,3\n", "is neither CSV with the columns TIMESTAMP"},
      {header + "\r\n" + time + "1.000,5", "line 3: ContextTokens is '1.000'"},
      {header + time + "\"1,234\",5", "ContextTokens is '1,234'"},
      {header + time + "1,234,5", "has 4 values, but the header has 3"},
      {header + time + "5", "has 2 values"},
      {header + "x", "has 1 value, but the header has 3 columns"},
      {header + time + "5,-1", "GeneratedTokens is '-1'"},
      {header + time + "99999999999,1", "up to 16777216"},
      {header + "01/02/2024 10:00:00,1,1", "TIMESTAMP is '01/02/2024 10:00:00'"},
      {header + "2023-02-30 10:00:00,1,1", "TIMESTAMP is '2023-02-30"},
      {header + "2023-02-03 10:00:00 PM,1,1", "TIMESTAMP is"},
      {header + std::string(2'000'000, 'x'), "line 2: it is over 1048576 bytes long"},
      {header + time + "1.5,1", "ContextTokens is '1.5'"},
      {"timestamp,rate\n0,5\n", "needs two timestamps"},
      {"timestamp,rate\n0,0\n600,0\n", "has no requests"},
      {"timestamp,rate\n0,nan\n", "rate is 'nan'"},
      {"timestamp;rate\n1.200;5\n", "timestamp is '1.200'"},
      {start, "line 1: '{\"timestamp\""},
      {start + R"("hash_ids": []})", "output_length is missing"},
      {start + R"("output_length": 1.5})", "output_length is 1.5"},
      {start + R"("output_length": 1, "hash_ids": ["a"]})", "one of hash_ids is \"a\""},
  }));
  CHECK_THROWS_WITH(read_text(text), Contains(message));
}

TEST_CASE("a gzipped trace is read, unless it was cut off") {
  const test::temporary_folder folder;
  const auto file = folder.path() / "no-telling-name";
  gzFile stream = gzopen(file.c_str(), "wb");
  gzputs(stream,
         R"({"timestamp": 5, "input_length": 600, "output_length": 0, "hash_ids": [7, 9.0]})");
  gzclose(stream);

  const trace read = read_trace(file);
  CHECK(rows(read) == std::vector<std::string>{"0 600 1"});
  CHECK(read.requests[0].block_ids == std::vector<std::uint64_t>{7, 9});
  CHECK(read.block_tokens == 512);

  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 12);
  CHECK_THROWS_WITH(read_trace(file), Contains("truncated gzip"));
  CHECK_THROWS_WITH(read_trace(folder.path() / "none"), Contains("No such file"));
  CHECK_THROWS_WITH(read_trace(folder.path()), Contains("Is a directory"));
}

TEST_CASE("rates are summed over clients, and each lasts for the shortest step") {
  const std::string text = GENERATE(
      "client,timestamp,rate\n0,60,0.125\n0,240,2\n1,60,0.375\n1,120,1\n",
      "timestamp;rate\n0;0,500\n60;1\n180;2,0\n",
      "minute,count\n1995-07-01 00:00:00,30\n1995-07-01 00:01:00,60\n1995-07-01 00:03:00,120\n");
  const auto series = read_text<rate_series>(text);
  CHECK(series.window == seconds(60));
  REQUIRE(series.windows.size() == 3);
  CHECK(series.windows[0].requests_per_second == 0.5);
  CHECK(series.windows[2].start == seconds(180));
  CHECK(series.expected_requests() == 210);
}

TEST_CASE("scaling changes times, lengths and blocks together") {
  const trace original{
      .requests = {{seconds(0), 1000, 100}, {seconds(2), 3, 900}, {seconds(4), 900, 900}},
      .block_tokens = 512};
  const trace scaled = scale_trace(original, {.time = 0.5, .input = 0.125, .output = 2});
  CHECK(rows(scaled) == std::vector<std::string>{"0 125 200", "1000 1 1800", "2000 113 1800"});
  CHECK(scaled.block_tokens == 64);
  CHECK(rows(scale_trace(original, {.max_context = 400})) ==
        std::vector<std::string>{"0 300 100", "2000 3 397", "4000 200 200"});
}

TEST_CASE("the published traces are read whole") {
  const char* data = std::getenv("TROUPE_TEST_DATA");
  if (data == nullptr) {
    WARN("skipped: TROUPE_TEST_DATA is not set");
    return;
  }
  const auto traces = std::filesystem::path(data) / "traces";
  const auto azure = rows(read_trace(traces / "azure_llm_2023_conv.csv"));
  REQUIRE(azure.size() == 19'366);
  CHECK(azure[1] == "4315 396 109");
  const trace mooncake = read_trace(traces / "mooncake_conversation.jsonl.gz");
  REQUIRE(mooncake.requests.size() == 5'719);
  CHECK(rows(mooncake)[0] == "0 6758 500");
  CHECK(mooncake.requests[0].block_ids.size() == 14);
  const auto requests_in = [&](const char* name) {
    return std::get<rate_series>(read_traffic(traces / name)).expected_requests();
  };
  CHECK(requests_in("nasa_http_1995_07_per_minute.csv") == Approx(1'891'714));
  CHECK(requests_in("servegen_deepseek_r1_rate_10min.csv") == Approx(1'383'669));
  CHECK(requests_in("servegen_deepseek_r1_clients.csv") == Approx(1'383'669));
  CHECK(requests_in("servegen_m_large_clients.csv.gz") == Approx(236'892'827));
}

} // namespace
} // namespace troupe::tools
