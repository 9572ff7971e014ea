#include <catch2/catch.hpp>

#include "transport/outside/cost_meter.hpp"
#include "transport/outside/engine_words.hpp"
#include "transport/outside/event_splitter.hpp"
#include "transport/outside/passed_job.hpp"
#include "transport/outside/passed_request.hpp"

namespace troupe::transport::outside {
namespace {

using engine::finish_reason;

passed_request completion(const std::string& fields) {
  return pass_openai(openai_route::completions, "{" + fields + "}", "ours");
}

engine::job_output output_of(std::string body) {
  return {to_payload(passed_reply{std::move(body)})};
}

TEST_CASE("an object's other members keep their bytes") {
  auto object = object_text::parse(
      R"( {"a" : [1.0, {"model": "},\\"}], "model":"x", "b":NaN, "c":null, "model":"\"y"} )");
  REQUIRE(object);
  CHECK(object->find("model") == R"("\"y")");
  CHECK_FALSE(object->find("c"));
  object->set("model", "7");
  CHECK(object->text() == R"({"a":[1.0, {"model": "},\\"}],"model":7,"b":NaN,"c":null})");
  for (const char* text : {"", "{", "[]", "<html>{}", R"({"a"})", R"({"a":})", R"({a:1})"}) {
    CHECK_FALSE(object_text::parse(text));
  }
}

TEST_CASE("events are the same wherever their stream is cut") {
  const std::string stream = ": ping\n\ndata: a\r\n\r\nevent: e\ndata:b\ndata: c\n\ndata: d\r\r";
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    event_splitter splitter;
    std::vector<std::string> events = splitter.add(stream.substr(0, cut));
    for (std::string& later : splitter.add(stream.substr(cut))) {
      events.push_back(std::move(later));
    }
    CHECK(events == std::vector<std::string>{"a", "b c", "d"});
  }
}

TEST_CASE("a job loses the model's name however it is spelled, and asks for usage") {
  const passed_request passed =
      completion(R"("mod\u0065l":"other","model":"ours","prompt":"a","stream":true,"id_slot":0,)"
                 R"("stream_options":{"include_usage":false,"more":1})");
  CHECK(job_from(passed.job.payload).body ==
        R"({"prompt":"a","stream":true,"stream_options":{"include_usage":true,"more":1}})");
}

TEST_CASE("a job is sized by its text, and takes a slot for each choice") {
  const std::string opening(800, 'a');
  const passed_request passed =
      completion(R"("prompt":[")" + opening + R"(","b"],"n":3,"max_tokens":10)");
  CHECK(passed.job.size == 201);
  CHECK(passed.max_tokens == 60U);
  CHECK(job_from(passed.job.payload).width == 6);
  CHECK(passed.job.affinity == completion(R"("prompt":")" + opening + "c\"").job.affinity.value());
  CHECK(passed.job.affinity != completion(R"("prompt":"c)" + opening + "\"").job.affinity);
  CHECK_FALSE(completion(R"("prompt":"short")").job.affinity);
  CHECK(completion(R"("prompt":[1000,2000,3000])").job.size == 4);
  CHECK(completion(R"("prompt":"data:)" + std::string(100'000, 'A') + "\"").job.size == 513);
  CHECK_THROWS_WITH(completion(R"("prompt":"a","n":0)"), Catch::Contains("'n' must be"));
  CHECK_THROWS_WITH(completion(""), Catch::Contains("'prompt'"));
}

TEST_CASE("a retried reply keeps nothing of the first") {
  const auto encoder = completion(R"("prompt":"a")").encoder;
  CHECK(encoder->add(output_of(R"({"model":"x","usage":{"prompt_tokens":5}})")).empty());
  CHECK(encoder->usage().value().prompt_tokens == 5);
  encoder->restart();
  encoder->add(output_of(R"({"model":"x","usage":{"prompt_tokens":-5}})"));
  CHECK_FALSE(encoder->usage());
  CHECK(encoder->finish().body == R"({"model":"ours","usage":{"prompt_tokens":-5}})");
}

TEST_CASE("an engine's words are found wherever it puts them") {
  for (const char* body : {R"({"error":{"message":"why"}})", R"({"error":"why"})",
                           R"({"message":"why"})", R"({"detail":"why"})", "why"}) {
    CHECK(end_for(400, body) ==
          engine::sequence_end{finish_reason::invalid, "the engine answered with HTTP 400: why"});
  }
  CHECK(end_for(302, "").reason == finish_reason::failed);
  CHECK(end_for(501, "").reason == finish_reason::invalid);
  CHECK(end_for(*object_text::parse(R"({"error":{"code":429}})")).value().reason ==
        finish_reason::overloaded);
  CHECK_FALSE(end_for(*object_text::parse(R"({"error":null})")));
}

TEST_CASE("costs are told once they rest on three jobs, and then only when they move") {
  cost_meter meter;
  meter.record({.size = 100, .generated = 1, .seconds = 0.1});
  meter.record({.size = 100, .generated = 11, .seconds = 0.3, .prompt_seconds = 0.1});
  CHECK_FALSE(meter.take_news());
  meter.record({.size = 200, .generated = 21, .seconds = 0.6});
  const engine::step_costs costs = meter.take_news().value();
  CHECK(costs.token_seconds == Approx(0.001));
  CHECK(costs.token_seconds + costs.readout_seconds == Approx(0.02));
  meter.record({.size = 200, .generated = 21, .seconds = 0.63});
  CHECK_FALSE(meter.take_news());
  meter.record({.size = 200, .generated = 21, .seconds = 6});
  CHECK(meter.take_news().value().token_seconds > 0.002);
}

} // namespace
} // namespace troupe::transport::outside
