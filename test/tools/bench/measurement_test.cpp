#include <catch2/catch.hpp>

#include "tools/bench/reply_reader.hpp"
#include "tools/bench/summary.hpp"

namespace troupe::tools {
namespace {

using Catch::Contains;

const std::string text_event =
    R"(data: {"choices":[{"text":"a","finish_reason":null}],"usage":null})"
    "\n\n";

request_outcome failed_with(const std::string& message) {
  return {.answer = {.failure = message}};
}

TEST_CASE("a chat stream is read however its bytes are cut") {
  const std::string stream =
      ": keep-alive\r\n\r\n"
      R"(data: {"choices":[{"delta":{"role":"assistant","content":"","tool_calls":[]}}]})"
      "\r\n\r\n"
      R"(data:{"choices":[{"delta":{"reasoning_content":"hm"}}],"error":null})"
      "\n\n"
      R"(data: {"choices":[{"delta":{"content":"hi"},"finish_reason":"length"}]})"
      "\n\n"
      R"(data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3,)"
      R"("prompt_tokens_details":{"cached_tokens":4}}})"
      "\n\n"
      "data: [DONE]\n\n";
  const std::size_t piece = GENERATE(1, 7, 1000);
  reply_reader reader;
  for (std::size_t start = 0; start < stream.size(); start += piece) {
    REQUIRE(reader.feed(200, stream.substr(start, piece), seconds(1)));
  }
  const reply answer = std::move(reader).finish(200, std::nullopt);
  CHECK_FALSE(answer.failure);
  CHECK(answer.text_times.size() == 2);
  REQUIRE(answer.usage);
  CHECK(answer.usage->input == 9);
  CHECK(answer.usage->output == 3);
  CHECK(answer.usage->cached == 4);
}

TEST_CASE("a reply that is not a whole answer is a failure") {
  const auto [status, body, message] = GENERATE(table<int, std::string, std::string>({
      {400, R"({"error":{"message":"too\nlong"}})", "HTTP 400: too long"},
      {404, R"({"detail":"Not Found"})", "HTTP 404: Not Found"},
      {502, "<html>", "HTTP 502: <html>"},
      {200, R"({"choices":[{"text":"a","finish_reason":"length"}]})", "not a stream"},
      {200, text_event + "data: [DONE]\n\n", "finish_reason"},
      {200,
       text_event + R"(data: {"error":{"message":"lost"}})"
                    "\n\n",
       "in mid-stream: lost"},
      {200, "data: {\n\n", "not a JSON object"},
      {200, std::string(5'000'000, 'x'), "is over 4194304 bytes"},
  }));
  reply_reader reader;
  reader.feed(status, body, seconds(1));
  CHECK_THAT(std::move(reader).finish(status, std::nullopt).failure.value_or(""),
             Contains(message));
}

TEST_CASE("percentiles interpolate") {
  const distribution values = distribution_of({40, 10, 30, 20}).value();
  CHECK(values.mean == 25);
  CHECK(values.p50 == 25);
  CHECK(values.p90 == Approx(37));
  CHECK(values.max == 40);
  CHECK(distribution_of({5})->p99 == 5);
  CHECK_FALSE(distribution_of({}));
}

TEST_CASE("rates come from the server's counts, not from the number of events") {
  const trace workload{.requests = {{{}, 100, 11}, {{}, 100, 11}}};
  const reply answer{.text_times = {seconds(1), seconds(1.25), seconds(1.5)},
                     .finish_time = seconds(1.5),
                     .usage = token_usage{.input = 104, .output = 11}};
  const run_summary summary =
      summarize({workload, 1}, {{0, seconds(0), seconds(2), answer}, failed_with("no")});
  CHECK(summary.succeeded == 1);
  CHECK(summary.failed == 1);
  CHECK(summary.per_second(summary.tokens.input) == 52);
  CHECK(summary.time_to_first_token_ms->p50 == 1000);
  CHECK(summary.time_between_tokens_ms->max == 250);
  CHECK(summary.decode_tokens_per_second->p50 == 20);
  CHECK(summary.warnings.empty());
}

TEST_CASE("doubtful figures come with warnings") {
  const trace workload{.requests = {{{}, 100, 11}, {{}, 100, 11}, {{}, 100, 11}}};
  const reply without_usage{.text_times = {seconds(1)}, .finish_time = seconds(1)};
  const reply cut_short{.finish_time = seconds(1), .usage = token_usage{.input = 100, .output = 2}};
  const run_summary summary = summarize({workload}, {{0, seconds(0), seconds(1), without_usage},
                                                     {1, seconds(0.5), seconds(2), cut_short}});
  CHECK(summary.tokens.output == 3);
  CHECK_FALSE(summary.decode_tokens_per_second);
  REQUIRE(summary.warnings.size() == 4);
  CHECK_THAT(summary.warnings[0], Contains("interrupted after 2 of 3"));
  CHECK_THAT(summary.warnings[1], Contains("1 replies had no usage"));
  CHECK_THAT(summary.warnings[2], Contains("1 answers were shorter"));
  CHECK_THAT(summary.warnings[3], Contains("500 ms late"));
}

TEST_CASE("failures that differ only in their sizes are counted together") {
  const trace workload{.requests = std::vector<trace_request>(3)};
  const run_summary summary = summarize(
      {workload, 1}, {failed_with("HTTP 413: 7 tokens"), failed_with("HTTP 400: 900 tokens"),
                      failed_with("HTTP 400: 1234 tokens")});
  REQUIRE(summary.failures.size() == 2);
  CHECK(summary.failures[0].count == 2);
  CHECK(summary.failures[0].example == "HTTP 400: 900 tokens");
}

} // namespace
} // namespace troupe::tools
