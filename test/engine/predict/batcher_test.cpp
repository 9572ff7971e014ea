#include "engine/predict/batcher.hpp"

#include <functional>
#include <map>
#include <random>
#include <set>

#include <fmt/format.h>
#include <catch2/catch.hpp>

#include "test/engine/predict/toy_predictions.hpp"

namespace troupe::engine {
namespace {

using Catch::Contains;
using transcript = std::vector<std::string>;

/// A batcher, and a model that takes 1 ms and 0.1 ms for each row.
struct batcher_script {
  explicit batcher_script(batcher_settings settings = {.has_independent_rows = true})
      : core([&] {
          settings.encode = toy::encode;
          return std::move(settings);
        }()) {}

  void submit(int id, const std::string& words, const std::string& params = "") {
    prediction_request request = toy::decode(words + " ");
    request.params = params;
    core.submit(sequence_id(id), {std::move(request), words.size(), false});
  }

  void perform(const model_call& call) {
    calls.push_back(call.input == nullptr
                        ? "ping"
                        : fmt::format("{}", fmt::join(call.input->inputs.at(0).strings, " ")));
    const double seconds = fixed_seconds + (0.0001 * call.size.tokens);
    try {
      core.end_call(call.input != nullptr ? model(*call.input) : prediction{}, seconds);
    } catch (const prediction_error& error) {
      core.end_call(model_refusal{error.what()}, seconds);
    }
    listen();
  }

  bool step() {
    const std::optional<model_call> call = core.begin_call();
    if (call) {
      perform(*call);
    }
    return call.has_value();
  }

  /// Returns the calls that the model got.
  transcript run() {
    while (step()) {
    }
    listen();
    return std::exchange(calls, {});
  }

  void listen() {
    const std::optional<engine_report> report = core.take_report();
    if (!report) {
      return;
    }
    for (const sequence_update& update : report->updates) {
      const auto& [reason, detail] = update.end.value();
      const char* const refusal = reason == finish_reason::invalid ? "invalid: " : "busy: ";
      const std::string words =
          reason == finish_reason::done ? update.output.value_or(job_output{}).payload : refusal;
      REQUIRE(ends.emplace(static_cast<int>(update.id), words + detail).second);
    }
    load = report->load;
    costs = report->costs ? report->costs : costs;
    notices += report->notice.value_or("");
  }

  batcher core;
  std::function<prediction(const prediction_request&)> model = toy::exclaim;
  double fixed_seconds = 0.001;
  transcript calls;
  std::map<int, std::string> ends;
  replica_load load;
  std::optional<step_costs> costs;
  std::string notices;
};

TEST_CASE_METHOD(batcher_script, "a request alone runs at once, and those that wait run together") {
  submit(1, "a");
  CHECK(run() == transcript{"a"});
  submit(2, "b c");
  submit(3, "d", "x");
  submit(4, "e");
  CHECK(run() == transcript{"b c e", "d"});
  CHECK(ends == decltype(ends){{1, "a! "}, {2, "b! c! "}, {3, "d!x "}, {4, "e! "}});
  CHECK(load == replica_load{.steps = 3});
}

TEST_CASE("requests are neither merged nor cut unless rows are independent") {
  batcher_script script(batcher_settings{});
  script.submit(1, "a b c d e f g h i j");
  script.submit(2, "k");
  CHECK(script.run() == transcript{"a b c d e f g h i j", "k"});
}

TEST_CASE_METHOD(batcher_script, "a request with gaps, or of another shape, stays apart") {
  std::vector requests(4, toy::decode("a b "));
  requests[1].inputs[0].gaps = {1};
  requests[2].inputs[0].shape = {1, 2};
  for (std::size_t index = 0; index < requests.size(); ++index) {
    core.submit(sequence_id(index), {requests[index], 1, false});
  }
  CHECK(run() == transcript{"a b a b", "a b", "a b"});
}

TEST_CASE_METHOD(batcher_script, "a large request is cut up, and answered in order") {
  submit(1, "a b c d e f g h i j");
  CHECK(run() == transcript{"a b c d e f g h", "i j"});
  CHECK(ends.at(1) == "a! b! c! d! e! f! g! h! i! j! ");
}

TEST_CASE_METHOD(batcher_script, "a request whose parts get unlike answers is run again, whole") {
  model = [](const prediction_request& batch) {
    prediction answer = toy::exclaim(batch);
    answer.outputs[0].name = std::to_string(batch.inputs[0].strings.size());
    return answer;
  };
  submit(1, "a b c d e f g h i");
  CHECK(run() == transcript{"a b c d e f g h", "i", "a b c d e f g h i"});
  CHECK(ends.at(1) == "a! b! c! d! e! f! g! h! i! ");
}

TEST_CASE_METHOD(batcher_script, "a bad row fails its own request alone") {
  submit(1, "a");
  submit(2, "b");
  submit(3, "c bad");
  submit(4, "d");
  CHECK(run() == transcript{"a b c bad d", "a b", "c bad d", "c bad", "d"});
  CHECK(ends == decltype(ends){{1, "a! "}, {2, "b! "}, {3, "invalid: a bad word"}, {4, "d! "}});
}

TEST_CASE_METHOD(batcher_script, "the refusal of a part says which rows it held") {
  submit(1, "a b c d e f g h i bad");
  run();
  CHECK(ends.at(1) ==
        "invalid: in a batch with 2 of the request's rows, from row 8 to row 9: a bad word");
}

TEST_CASE_METHOD(batcher_script, "merging stops when an answer has not one row for each row") {
  model = [](const prediction_request& batch) {
    return prediction{.outputs = {toy::column_of({batch.inputs[0].strings.back()})}};
  };
  submit(1, "a b");
  submit(2, "c");
  CHECK(run() == transcript{"a b c", "a b", "c"});
  CHECK(ends == decltype(ends){{1, "b "}, {2, "c "}});
  CHECK_THAT(notices, Contains("no longer merges") && Contains("answered 3 rows with 1"));
  submit(3, "d");
  submit(4, "e");
  CHECK(run() == transcript{"d", "e"});
}

TEST_CASE_METHOD(batcher_script, "merging stops when the model refuses only what is merged") {
  model = [](const prediction_request& batch) {
    return batch.inputs[0].shape[0] == 1 ? toy::exclaim(batch) : throw prediction_error("too many");
  };
  for (int round = 0; round < 4; ++round) {
    submit(2 * round, "a");
    submit((2 * round) + 1, "b");
    CHECK(run() == (round < 3 ? transcript{"a b", "a", "b"} : transcript{"a", "b"}));
  }
  CHECK_THAT(notices, Contains("refused 3 batches"));
}

TEST_CASE_METHOD(batcher_script, "an answer of endless empty lists is refused") {
  model = [](const prediction_request& /*batch*/) {
    return prediction{.outputs = {{.type = element_type::text, .shape = {1'000'000'000, 0}}}};
  };
  submit(1, "a");
  run();
  CHECK_THAT(ends.at(1), Contains("invalid: the answer has 1000000000 values and lists"));
}

TEST_CASE("the queue is bounded, but a request alone is always taken") {
  batcher_script script({.most_bytes = 10, .most_jobs = 2, .largest_answer_bytes = 10});
  script.submit(1, "far-too-many-bytes");
  script.submit(2, "a");
  script.run();
  CHECK_THAT(script.ends.at(1), Contains("invalid: the answer takes 20 bytes") && Contains("10"));
  CHECK_THAT(script.ends.at(2), Catch::StartsWith("busy: "));
  for (const int id : {3, 4, 5}) {
    script.submit(id, "b");
  }
  CHECK(script.run().size() == 2);
  CHECK_THAT(script.ends.at(5), Contains("holds 2 requests"));
}

TEST_CASE_METHOD(batcher_script, "a cancelled request leaves no work and gets no answer") {
  submit(1, "a b c d e f g h i j");
  step();
  core.cancel(sequence_id{1});
  CHECK(run() == transcript{"a b c d e f g h"});
  CHECK(ends.empty());
  CHECK(load.waiting == 0);
}

TEST_CASE("a probe goes ahead of all that waits, and is not counted as a batch") {
  batcher_script script({.example = toy::decode("example ")});
  script.submit(1, "a");
  script.core.probe(sequence_id{2});
  CHECK(script.run() == transcript{"example", "a"});
  CHECK(script.ends.at(2).empty());
  CHECK(script.load.steps == 1);
}

TEST_CASE("probes only ping a model whose example is missing, refused or slow") {
  const auto probe_thrice = [](batcher_script& script) {
    for (const int id : {1, 2, 3}) {
      script.core.probe(sequence_id(id));
    }
    return script.run();
  };
  batcher_script missing;
  CHECK(probe_thrice(missing) == transcript{"ping", "ping", "ping"});
  batcher_script refused({.example = toy::decode("bad ")});
  CHECK(probe_thrice(refused) == transcript{"bad", "ping", "ping"});
  CHECK_THAT(refused.notices, Contains("refuses its own example: a bad word"));
  batcher_script slow({.example = toy::decode("a ")});
  slow.fixed_seconds = 2;
  CHECK(probe_thrice(slow) == transcript{"a", "a", "ping"});
  CHECK_FALSE(slow.core.wants_to_rehearse());
  CHECK(slow.costs.value().seconds({1}) == Approx(2.0001));
}

TEST_CASE("costs come from the example before there is any load") {
  batcher_script script({.has_independent_rows = true, .example = toy::decode("a b c ")});
  script.core.probe(sequence_id{1});
  script.core.probe(sequence_id{2});
  script.run();
  while (script.core.wants_to_rehearse()) {
    REQUIRE_FALSE(script.costs);
    script.perform(script.core.begin_rehearsal());
  }
  CHECK(script.costs.value().step_seconds == Approx(0.001));
  CHECK(script.costs->token_seconds == Approx(0.0001));
  CHECK(script.costs->step_tokens == 490);
  CHECK(script.load.steps == 0);
}

TEST_CASE("a client that never pauses leads to the same costs") {
  batcher_script script({.has_independent_rows = true, .example = toy::decode("a b c ")});
  script.core.probe(sequence_id{1});
  script.core.probe(sequence_id{2});
  script.run();
  for (int id = 3; !script.costs && id < 1000; ++id) {
    script.submit(id, "a");
    script.run();
  }
  CHECK(script.costs.value().token_seconds == Approx(0.0001));
  CHECK(script.costs->step_tokens == 490);
}

TEST_CASE_METHOD(batcher_script, "without an example, costs come from live batches") {
  for (int id = 0; id < 8; ++id) {
    REQUIRE_FALSE(costs);
    submit(id, id % 2 == 0 ? "a" : "a b c");
    run();
  }
  CHECK(costs.value().token_seconds == Approx(0.0001));
}

TEST_CASE("whatever the mix, each request gets what it would get alone, and no row runs twice") {
  std::mt19937 random(GENERATE(range(0U, 60U)));
  const auto below = [&](std::uint32_t bound) {
    return static_cast<std::uint32_t>(random() % bound);
  };
  batcher_script script;
  std::map<int, std::string> expected;
  std::multiset<std::string> rows_run;
  std::uint64_t rows_sent = 0;
  script.model = [&](const prediction_request& batch) {
    prediction answer = toy::exclaim(batch);
    rows_run.insert(batch.inputs[0].strings.begin(), batch.inputs[0].strings.end());
    return answer;
  };
  for (int id = 0; id < 150; ++id) {
    const bool is_text = below(2) == 0;
    prediction_request request{.params = below(3) == 0 ? "x" : ""};
    std::vector<std::string> words(1 + below(below(8) == 0 ? 60 : 3));
    for (std::string& word : words) {
      word = below(80) == 0 ? "bad" : std::to_string(rows_sent++);
      if (is_text) {
        request.row_tokens.push_back(1 + below(12));
      }
    }
    request.inputs = {toy::column_of(words)};
    const bool is_bad = std::ranges::count(words, "bad") > 0;
    expected[id] = is_bad ? "a bad word" : toy::encode(toy::exclaim(request));
    script.core.submit(sequence_id(id), {std::move(request), 1, below(4) == 0});
    if (const int victim = static_cast<int>(below(600)); !script.ends.contains(victim)) {
      script.core.cancel(sequence_id(victim));
      expected.erase(victim);
    }
    for (std::uint32_t steps = below(3); steps > 0; --steps) {
      script.step();
    }
  }
  CHECK(script.run().size() < rows_sent);
  REQUIRE(script.ends.size() == expected.size());
  for (const auto& [id, answer] : expected) {
    const std::string& given = script.ends.at(id);
    REQUIRE((answer == "a bad word" ? given.ends_with(answer) : given == answer));
  }
  CHECK(std::ranges::adjacent_find(rows_run) == rows_run.end());
  CHECK(script.notices.empty());
  CHECK(script.load.waiting == 0);
}

} // namespace
} // namespace troupe::engine
