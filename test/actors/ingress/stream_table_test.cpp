#include "actors/ingress/stream_table.hpp"

#include <string>
#include <vector>

#include <catch2/catch.hpp>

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
    table_.start({.progress = std::make_unique<engine::completion_progress>(
                      planner.model().tokenizer(), planner.plan(decoded.request, {})),
                  .client = {{http::make_reply(outbox_, {}), "id"},
                             decoded.make_encoder({}),
                             decoded.stream}},
                 now_);
  }

  /// The attempt that was ordered last.
  const run_order& latest() {
    for (router_order& order : table_.take_orders()) {
      if (auto* run = std::get_if<run_order>(&order)) {
        latest_ = std::move(*run);
      }
    }
    return latest_;
  }

  void report(cluster::attempt_id attempt, std::uint32_t sequence, engine::sequence_update update) {
    table_.placed(attempt, {"model", 0}, now_);
    table_.output(std::vector<cluster::attempt_update>{{attempt, sequence, std::move(update)}},
                  now_);
  }

  void say(std::uint32_t sequence, std::string_view bytes) {
    for (const unsigned char byte : bytes) {
      report(latest().attempt, sequence, {.tokens = {{.token = byte}}});
    }
  }

  void fail(dispatch_failure reason) { table_.failed(latest().attempt, reason, "detail", now_); }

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
  CHECK_THAT(request.sent(), StartsWith("HTTP/1.1 200") && Contains(R"(data: {"error")") &&
                                 Contains("60 s") && !Contains("[DONE]"));
  CHECK(request.is_over());
}

TEST_CASE("a request is given up when it loses replicas with no output between") {
  running_request request(R"({"prompt":"A"})");
  for (int round = 0; round < 2; ++round) {
    request.say(0, "a");
    for (std::uint32_t loss = 1; loss < max_fruitless_losses; ++loss) {
      request.fail(dispatch_failure::replica_lost);
    }
  }
  CHECK(request.sent().empty());
  request.fail(dispatch_failure::replica_lost);
  CHECK_THAT(request.sent(), StartsWith("HTTP/1.1 503") && Contains("4 times"));
  CHECK(request.is_over());
}

TEST_CASE("silence is counted from the latest output") {
  running_request request(R"({"prompt":"A"})");
  request.pass(max_silence - 1s);
  request.say(0, "a");
  request.pass(max_silence - 1s);
  CHECK(request.sent().empty());
  request.pass(1s);
  CHECK_THAT(request.sent(), StartsWith("HTTP/1.1 503") && Contains("10 minutes"));
  CHECK(request.is_over());
}

} // namespace
} // namespace troupe::actors
