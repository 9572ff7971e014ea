#include "tools/bench/workload.hpp"

#include <algorithm>
#include <catch2/catch.hpp>

#include "test/support/models.hpp"
#include "tools/bench/options.hpp"
#include "tools/bench/prompts.hpp"

namespace troupe::tools {
namespace {

using Catch::Contains;
using arguments = std::vector<std::string>;

bench_options parse(arguments given, const std::string& url = "http://host:1") {
  given.insert(given.end(), {"--model", "m", "--url", url});
  return parse_bench_options(given).value();
}

std::vector<std::uint32_t> prompt(const trace& workload, std::size_t index,
                                  std::uint64_t seed = 1) {
  return draw_prompt(workload, index, seed, 1'000'000);
}

std::ptrdiff_t common_prefix(const std::vector<std::uint32_t>& one,
                             const std::vector<std::uint32_t>& other) {
  return std::ranges::mismatch(one, other).in1 - one.begin();
}

TEST_CASE("every way to write a server's URL leads to its route") {
  const std::string url =
      GENERATE("host:1", "http://host:1/", "http://host:1/v1/", "http://host:1/v1/completions",
               "http://host:1/v1/chat/completions");
  CHECK(parse({}, url).target.url == "http://host:1/v1/completions");
  CHECK(parse({"--prompts", "chat"}, url).target.url == "http://host:1/v1/chat/completions");
  CHECK(parse({}, "https://host/team/v1").target.url == "https://host/team/v1/completions");
}

TEST_CASE("wrong usage names the flag and the value") {
  const auto [given, message] = GENERATE(table<arguments, std::string>({
      {{"--concurrency", "0"}, "--concurrency is '0', but must be a whole number from 1 to"},
      {{"--requests", "1.5"}, "--requests is '1.5'"},
      {{"--rate", "nan"}, "--rate is 'nan'"},
      {{"--rate", "1", "--concurrency", "2"}, "excludes"},
      {{"--input-scale", "2"}, "requires --trace"},
      {{"--shared-prefix", "513"}, "--input-tokens is only 512"},
      {{"--token-range", "9:3"}, "MAX is '3'"},
      {{"--prompts", "audio"}, "ids, text or chat"},
      {{"--api-key", "a\r\nHost: b"}, "control character"},
  }));
  CHECK_THROWS_WITH(plan_workload(parse(given).workload, 1), Contains(message));
  CHECK_THROWS_WITH(parse({}, "file:///etc/passwd"), Contains("--url is 'file:///etc/passwd'"));
}

TEST_CASE("prompts have their exact length and share only what was asked") {
  const std::string shared = GENERATE("0", "37", "100");
  const trace workload =
      plan_workload(parse({"--input-tokens", "100", "--shared-prefix", shared}).workload, 1);
  CHECK(prompt(workload, 0).size() == 100);
  CHECK(common_prefix(prompt(workload, 0), prompt(workload, 1)) == std::stoi(shared));
  CHECK(prompt(workload, 0) == prompt(workload, 0));
  CHECK(common_prefix(prompt(workload, 0), prompt(workload, 0, 2)) == 0);
  CHECK(common_prefix(prompt(workload, 0), prompt(workload, 0, 1 + (1ULL << 32U))) == 0);
}

TEST_CASE("equal block ids give equal tokens, at any scale") {
  const trace original{
      .requests = {{{}, 1500, 1, {0, 1, 2}}, {{}, 1500, 1, {0, 1, 3}}, {{}, 600, 1, {0, 1}}},
      .block_tokens = 512};
  CHECK(common_prefix(prompt(original, 0), prompt(original, 1)) == 1024);
  CHECK(common_prefix(prompt(original, 0), prompt(original, 2)) == 600);
  const trace tenth = scale_trace(original, {.input = 0.1});
  CHECK(prompt(tenth, 0).size() == 150);
  CHECK(common_prefix(prompt(tenth, 0), prompt(tenth, 1)) == 102);
}

TEST_CASE("arrivals at a rate have exponential gaps") {
  const trace workload = plan_workload(parse({"--rate", "50", "--requests", "20000"}).workload, 7);
  CHECK(workload.requests.back().arrival.count() == Approx(400).epsilon(0.03));
  double longer_than_mean = 0;
  for (std::size_t index = 1; index < workload.requests.size(); ++index) {
    const seconds gap = workload.requests[index].arrival - workload.requests[index - 1].arrival;
    longer_than_mean += gap > seconds(0.02) ? 1 : 0;
  }
  CHECK(longer_than_mean / 20'000 == Approx(std::exp(-1)).epsilon(0.03));
}

trace plan_from_file(std::string_view text, arguments given) {
  const test::temporary_folder folder;
  folder.write("trace", text);
  given.insert(given.end(), {"--trace", folder.path() / "trace"});
  return plan_workload(parse(given).workload, 7);
}

TEST_CASE("arrivals follow a series of rates") {
  const trace workload =
      plan_from_file("timestamp,rate\n0,100\n100,300\n300,200\n",
                     {"--rate-scale", "0.5", "--time-scale", "0.1", "--input-tokens", "9"});
  std::array<double, 4> per_window{};
  for (const auto& request : workload.requests) {
    ++per_window.at(static_cast<std::size_t>(request.arrival / seconds(10)));
  }
  CHECK(per_window[0] == Approx(5'000).epsilon(0.05));
  CHECK(per_window[1] == Approx(15'000).epsilon(0.05));
  CHECK(per_window[2] == 0);
  CHECK(per_window[3] == Approx(10'000).epsilon(0.05));
  CHECK(std::ranges::is_sorted(workload.requests, {}, &trace_request::arrival));
  CHECK(workload.requests.back().input_tokens == 9);
}

TEST_CASE("flags that a trace cannot obey are refused") {
  const std::string_view rates = "timestamp,rate\n0,1e6\n600,1e6\n";
  const std::string_view listed = R"({"timestamp": 0, "input_length": 1, "output_length": 1})";
  CHECK_THROWS_WITH(plan_from_file(rates, {}), Contains("about 1200000000 requests"));
  CHECK(plan_from_file(rates, {"--requests", "3"}).requests.size() == 3);
  CHECK_THROWS_WITH(plan_from_file(rates, {"--concurrency", "2"}), Contains("only rates"));
  CHECK_THROWS_WITH(plan_from_file(listed, {"--input-tokens", "2"}), Contains("lists each"));
}

TEST_CASE("a request asks for a stream of fixed length, and takes extra fields") {
  auto options = parse({"--input-tokens", "2", "--output-tokens", "3", "--token-range", "5:5",
                        "--extra-body", R"({"temperature": null, "top_k": 4})"});
  const trace workload = plan_workload(options.workload, 1);
  CHECK(request_body(options.request, workload, 0, 1) ==
        R"({"ignore_eos":true,"max_tokens":3,"model":"m","prompt":[5,5],"stream":true,)"
        R"("stream_options":{"include_usage":true},"top_k":4})");
  options.request.extra_body = "[1]";
  CHECK_THROWS_AS(request_body(options.request, workload, 0, 1), usage_error);
}

} // namespace
} // namespace troupe::tools
