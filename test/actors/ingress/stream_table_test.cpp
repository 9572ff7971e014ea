#include "actors/ingress/stream_table.hpp"

#include <set>
#include <string>
#include <vector>

#include <catch2/catch.hpp>

#include "actors/ingress/completion_exchange.hpp"
#include "test/support/models.hpp"
#include "transport/http/outbox.hpp"
#include "transport/openai/text_completions.hpp"

namespace troupe::actors {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;
using Catch::StartsWith;
using cluster::dispatch_failure;
using tokens = std::vector<engine::token_id>;
namespace http = transport::http;

/// One request in virtual time, with the test as its router and its replicas. The model's token ids
/// are bytes.
class running_request {
public:
  explicit running_request(const std::string& body) {
    const engine::completion_planner planner(
        engine::text_model({.folder = test::tiny_model("llama")}), 100);
    const transport::decoded_completion decoded = transport::openai::decode_text_completion(body);
    table_.start({.work = std::make_unique<completion_exchange>(
                      std::make_unique<engine::completion_progress>(
                          planner.model().tokenizer(), planner.plan(decoded.request, {})),
                      client_stream({http::make_reply(outbox_, {}), "id"}, decoded.make_encoder({}),
                                    decoded.stream))},
                 now_);
  }

  /// The attempt that was ordered last.
  const run_order& latest() {
    for (router_order& order : table_.take_orders()) {
      if (auto* run = std::get_if<run_order>(&order)) {
        latest_ = std::move(*run);
      } else if (auto* blame = std::get_if<blame_order>(&order)) {
        blamed_ = blame->input;
      } else if (const auto& cancel = std::get<cancel_order>(order); !cancel.sequence) {
        cancelled_.insert(cancel.attempt);
      }
    }
    return latest_;
  }

  void report(cluster::attempt_id attempt, std::uint32_t sequence, engine::sequence_update update) {
    table_.placed(attempt, {"model", 0}, "numerics");
    table_.output(std::vector<cluster::attempt_update>{{attempt, sequence, std::move(update)}},
                  now_);
  }

  void say(std::uint32_t sequence, std::string_view bytes) {
    for (const unsigned char byte : bytes) {
      report(latest().attempt, sequence, {.tokens = {{.token = byte}}});
    }
  }

  void fail(dispatch_failure reason) { table_.failed(latest().attempt, reason, "detail", now_); }

  /// Its worker takes it, and crashes.
  void crash() {
    table_.placed(latest().attempt, {"model", 0}, "other numerics");
    fail(dispatch_failure::replica_crashed);
  }

  void move(cluster::attempt_id attempt) { table_.move(attempt, {{"model", 1}, "old"}); }

  bool is_cancelled(cluster::attempt_id attempt) {
    latest();
    return cancelled_.contains(attempt);
  }

  void lose_router() { table_.lose_router(now_); }

  std::optional<cluster::input_fingerprint> blamed() {
    latest();
    return blamed_;
  }

  void pass(cluster::duration time) {
    now_ += time;
    table_.expire(now_);
  }

  /// All that the client has been sent.
  const std::string& sent() {
    outbox_->take(sent_);
    return sent_;
  }

  [[nodiscard]] bool is_over() const { return table_.size() == 0 && !table_.next_deadline(); }

private:
  std::shared_ptr<http::outbox> outbox_ = std::make_shared<http::outbox>(1UL << 20U, [] {});
  cluster::time_point now_;
  stream_table table_;
  run_order latest_;
  std::optional<cluster::input_fingerprint> blamed_;
  std::set<cluster::attempt_id> cancelled_;
  std::string sent_;
};

TEST_CASE("a lost replica's unfinished choices go on elsewhere, inside a character too") {
  running_request request(R"({"prompt":"A","n":2,"max_tokens":3})");
  request.say(0, "xyz");
  request.say(1, "a\xC3");
  const cluster::attempt_id lost = request.latest().attempt;
  request.fail(dispatch_failure::replica_lost);

  REQUIRE(request.latest().sequences.size() == 1);
  CHECK(request.latest().sequences[0].generated == tokens{'a', 0xC3});
  CHECK(request.latest().sequences[0].sampling.choice == 1);
  request.report(lost, 0, {.tokens = {{.token = '!'}}});
  request.say(0, "\xA9");
  CHECK_THAT(request.sent(), Contains(R"("text":"xyz")") && Contains(R"("text":"aé")") &&
                                 Contains(R"("prompt_tokens":1,"completion_tokens":6)"));
  CHECK(request.is_over());
}

TEST_CASE("a stream runs on during its precopy, and its old attempt until it has fetched") {
  running_request request(R"({"prompt":"A","max_tokens":4})");
  request.say(0, "a");
  const cluster::attempt_id old = request.latest().attempt;
  request.move(old);
  const cluster::attempt_id copy = request.latest().attempt;
  CHECK(request.latest().sequences[0].source->purpose == engine::transfer_purpose::precopy);
  request.move(old);
  CHECK(request.latest().attempt == copy);
  request.report(old, 0, {.tokens = {{.token = 'b'}}});

  SECTION("and it moves") {
    request.report(copy, 0, {.fetched = engine::fetch_result{}});
    const run_order moved = request.latest();
    CHECK(moved.sequences[0].generated == tokens{'a', 'b'});
    CHECK(moved.sequences[0].source ==
          engine::kv_source{{"old", "model-1"}, engine::transfer_purpose::migration, 1});
    CHECK(request.is_cancelled(copy));
    CHECK(moved.wishes.joins == cluster::replica_id{"model", 0});
    request.report(old, 0, {.tokens = {{.token = 'c'}}});
    CHECK_FALSE(request.is_cancelled(old));
    request.report(moved.attempt, 0, {.fetched = engine::fetch_result{}});
    CHECK(request.is_cancelled(old));
    request.say(0, "cd");
  }
  SECTION("and it stays if that fails, is refused or is lost") {
    switch (GENERATE(0, 1, 2)) {
      case 0:
        request.report(copy, 0, {.fetched = engine::fetch_result{.error = "silent"}});
        break;
      case 1:
        request.report(copy, 0, {.end = engine::sequence_end{engine::finish_reason::invalid}});
        break;
      default:
        request.fail(dispatch_failure::replica_crashed);
    }
    CHECK(request.latest().attempt == copy);
    CHECK(request.is_cancelled(copy));
    request.report(old, 0, {.tokens = {{.token = 'c'}, {.token = 'd'}}});
  }
  SECTION("and it may end first") {
    request.report(old, 0, {.tokens = {{.token = 'c'}, {.token = 'd'}}});
    CHECK(request.is_cancelled(copy));
  }
  CHECK_THAT(request.sent(), Contains(R"("text":"abcd")"));
  CHECK(request.is_over());
}

TEST_CASE("a request that moves before its first token may still have its prompt split") {
  running_request request(R"({"prompt":"A","max_tokens":4})");
  const cluster::attempt_id old = request.latest().attempt;
  request.move(old);
  request.report(request.latest().attempt, 0, {.fetched = engine::fetch_result{}});
  CHECK_FALSE(request.latest().sequences[0].source);
  CHECK(request.is_cancelled(old));
}

TEST_CASE("a new request that finds no room is refused at once") {
  running_request request(R"({"prompt":"A","stream":true})");
  request.fail(dispatch_failure::queue_full);
  CHECK_THAT(request.sent(), StartsWith("HTTP/1.1 429"));
  CHECK(request.is_over());
}

TEST_CASE("a resumed stream waits for room, but not for ever") {
  running_request request(R"({"prompt":"A","stream":true})");
  request.say(0, "a");
  request.fail(dispatch_failure::replica_lost);
  request.fail(dispatch_failure::queue_full);
  CHECK(request.latest().attempt.number == 2);
  request.pass(resume_pause);
  CHECK(request.latest().attempt.number == 3);
  request.pass(resume_time - resume_pause);
  request.fail(dispatch_failure::queue_full);
  CHECK_THAT(request.sent(), StartsWith("HTTP/1.1 200") && Contains(R"(data: {"error")") &&
                                 Contains("60 s") && !Contains("[DONE]"));
  CHECK(request.is_over());
}

TEST_CASE("a stream ends with an error event when no replica comes in time") {
  running_request request(R"({"prompt":"A","stream":true})");
  request.say(0, "a");
  request.fail(dispatch_failure::replica_lost);
  request.pass(resume_time);
  request.fail(dispatch_failure::no_replica);
  CHECK_THAT(request.sent(), Contains(R"(data: {"error")") && !Contains("[DONE]"));
  CHECK(request.is_over());
}

TEST_CASE("a resumed request asks to go first, with the numerics that gave its text") {
  running_request request(R"({"prompt":"A"})");
  CHECK_FALSE(request.latest().wishes.is_resumed);
  request.say(0, "a");
  request.crash();
  request.lose_router();
  CHECK(request.latest().attempt.number == 3);
  CHECK(request.latest().wishes.is_resumed);
  CHECK(request.latest().wishes.numerics_id == "numerics");
}

TEST_CASE("neither lost replicas nor crashes that it was not part of count against a request") {
  running_request request(R"({"prompt":"A","max_tokens":1})");
  for (int round = 0; round < 20; ++round) {
    request.report(request.latest().attempt, 0, {});
    request.fail(dispatch_failure::replica_lost);
    request.fail(dispatch_failure::replica_crashed);
  }
  CHECK_FALSE(request.latest().alone);
  request.say(0, "a");
  CHECK_THAT(request.sent(), StartsWith("HTTP/1.1 200"));
}

TEST_CASE("a request runs alone after two crashes, and is blamed for the next") {
  running_request request(R"({"prompt":"A"})");
  const cluster::input_fingerprint input = request.latest().wishes.input;
  request.crash();
  CHECK_FALSE(request.latest().alone);
  request.say(0, "a");
  request.crash();
  CHECK(request.latest().alone);
  // It was still waiting for its turn when another suspect crashed the worker.
  request.fail(dispatch_failure::replica_crashed);
  CHECK_FALSE(request.blamed());
  request.crash();
  CHECK(request.blamed() == input);
  CHECK_THAT(request.sent(), StartsWith("HTTP/1.1 400") && Contains("input_quarantined"));
  CHECK(request.is_over());
}

TEST_CASE("a suspect that gets on well joins the batch again, once") {
  running_request request(R"({"prompt":"A","max_tokens":90})");
  const std::string enough(cluster::suspicion::tokens_to_rejoin, 'a');
  request.crash();
  request.crash();
  request.say(0, enough);
  CHECK_FALSE(request.latest().alone);
  CHECK(request.latest().sequences.at(0).generated.size() == enough.size());
  request.crash();
  request.say(0, enough);
  CHECK(request.latest().alone);
  CHECK_FALSE(request.blamed());
}

TEST_CASE("silence is counted from the latest output") {
  running_request request(R"({"prompt":"A"})");
  request.pass(max_silence - 1s);
  request.say(0, "a");
  request.pass(max_silence - 1s);
  request.fail(dispatch_failure::replica_lost);
  CHECK(request.sent().empty());
  request.pass(1s);
  CHECK_THAT(request.sent(), StartsWith("HTTP/1.1 503") && Contains("10 minutes"));
  CHECK(request.is_over());
}

} // namespace
} // namespace troupe::actors
