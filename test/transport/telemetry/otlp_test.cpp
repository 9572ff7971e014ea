#include <catch2/catch.hpp>

#include <fmt/format.h>

#include "transport/otlp/sampler.hpp"
#include "transport/otlp/settings.hpp"
#include "transport/otlp/spans.hpp"
#include "transport/otlp/trace_context.hpp"

namespace troupe::transport::otlp {
namespace {

using cluster::story_step;
using cluster::time_point;
using std::chrono::seconds;

settings settings_from(const std::map<std::string, std::string>& variables) {
  return read_settings([&](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  });
}

TEST_CASE("a signal's own variables go before the common ones") {
  CHECK_FALSE(settings_from({}).traces);
  const settings read =
      settings_from({{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318/x/"},
                     {"OTEL_EXPORTER_OTLP_HEADERS", "a=b%20c, d = e=="},
                     {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://127.0.0.1:5000/t"},
                     {"OTEL_EXPORTER_OTLP_TRACES_HEADERS", "f=g"},
                     {"OTEL_LOGS_EXPORTER", "none"},
                     {"OTEL_RESOURCE_ATTRIBUTES", "service.name=x,team=y"},
                     {"OTEL_SERVICE_NAME", "z"}});
  CHECK(read.traces.value().url == "http://127.0.0.1:5000/t");
  CHECK(read.traces.value().headers == std::vector<std::string>{"f: g"});
  CHECK(read.metrics.value().url == "http://127.0.0.1:4318/x/v1/metrics");
  CHECK(read.metrics.value().headers == std::vector<std::string>{"a: b c", "d: e=="});
  CHECK_FALSE(read.logs);
  CHECK(read.resource == std::map<std::string, std::string>{{"service.name", "z"}, {"team", "y"}});
  CHECK(read.warnings.empty());
}

TEST_CASE("a wrong variable sends nothing, and costs one warning that quotes no secret") {
  const auto [name, value] = GENERATE(
      table<std::string, std::string>({{"OTEL_EXPORTER_OTLP_ENDPOINT", "ftp://me:secret@127.0.0.1"},
                                       {"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
                                       {"OTEL_EXPORTER_OTLP_HEADERS", "Bearer secret"},
                                       {"OTEL_EXPORTER_OTLP_HEADERS", "a=secret%0D%0Ab: c"}}));
  const settings read =
      settings_from({{name, value}, {"OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1"}});
  CHECK_FALSE((read.traces || read.metrics || read.logs));
  REQUIRE(read.warnings.size() == 1);
  CHECK_THAT(read.warnings[0], Catch::StartsWith(name) && !Catch::Contains("secret"));
}

TEST_CASE("traceparent is read as W3C says") {
  const std::string ids = "-0123456789abcdef00000000000000ff-00000000000000a1-";
  const auto read = [](const std::string& text) {
    return callers_span({.headers = {{"traceparent", text}, {"tracestate", "a=b"}}});
  };
  CHECK(read("00" + ids + "03") ==
        cluster::trace_context{{0x0123456789abcdef, 0xff}, 0xa1, true, "a=b"});
  CHECK_FALSE(read("00" + ids + "02").value().is_sampled);
  CHECK(read("01" + ids + "01-later"));
  for (const std::string& wrong :
       {std::string(), "00" + ids, "00" + ids + "01-more", "01" + ids + "011", "ff" + ids + "01",
        "00" + ids + "0A", "00-" + std::string(32, '0') + "-00000000000000a1-01",
        "00-" + std::string(32, '1') + "-0000000000000000-01"}) {
    CHECK_FALSE(read(wrong));
  }
}

TEST_CASE("by default a burst is traced whole, a flood at a fixed rate, and a caller is obeyed") {
  sampler usual({});
  const auto picked_at = [&](seconds time) {
    int count = 0;
    for (int request = 0; request < 1000; ++request) {
      count += usual.picks({}, std::nullopt, time_point(time)) ? 1 : 0;
    }
    return count;
  };
  CHECK(picked_at(seconds(0)) == 100);
  CHECK(picked_at(seconds(1)) == 10);
  CHECK(usual.picks({}, true, time_point(seconds(1))));
  CHECK_FALSE(usual.picks({}, false, time_point(seconds(100))));
}

TEST_CASE("a ratio goes by the trace's id alone") {
  sampler half({.follows_parent = false, .ratio = 0.5});
  CHECK(half.picks({0, 0xff7f'ffff'0000'0000}, false, {}));
  CHECK_FALSE(half.picks({0, 0x0080'0000'0000'0000}, true, {}));
}

TEST_CASE("a request's spans follow it through a transfer and a failover") {
  const auto at = [](int second) { return time_point(seconds(second)); };
  const cluster::request_story story{.operation = "chat",
                                     .began = at(0),
                                     .ended = at(12),
                                     .record = {.endpoint = "llm"},
                                     .marks = {{story_step::dispatched, at(1)},
                                               {story_step::placed, at(2), "llm-0"},
                                               {story_step::fetched, at(3)},
                                               {story_step::first_output, at(4)},
                                               {story_step::lost, at(6), "killed"},
                                               {story_step::dispatched, at(6)},
                                               {story_step::placed, at(7), "llm-1"},
                                               {story_step::first_output, at(9)}}};
  std::vector<std::string> told;
  for (const span& each : spans_of(story)) {
    told.push_back(fmt::format("{} {}-{}{}", each.name, (each.began - at(0)) / seconds(1),
                               (each.ended - at(0)) / seconds(1),
                               each.error ? " " + *each.error : ""));
  }
  CHECK(told == std::vector<std::string>{"chat llm 0-12", "queue 1-2", "prefill 2-4",
                                         "transfer 2-3", "decode 4-6 killed", "failover 6-9",
                                         "queue 6-7", "prefill 7-9", "decode 9-12"});
}

} // namespace
} // namespace troupe::transport::otlp
