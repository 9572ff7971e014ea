#include <deque>
#include <functional>
#include <random>

#include <catch2/catch.hpp>

#include "cluster/routing/relay_host.hpp"
#include "cluster/routing/relay_origin.hpp"

namespace troupe::cluster {
namespace {

const replica_id relayed_replica{"chat", 0};
constexpr auto ticks_of_silence = session_silence_limit / session_tick;

/// The relays of an origin `a` and a host `b`, with the test as their network, ingress and worker.
class relay_pair {
public:
  relay_pair() { restart_host(); }

  void restart_host() {
    host_.lose_all();
    take(host_.take_effects(), to_origin);
    host_ = relay_host("b");
    const replica_view replica{.id = relayed_replica, .model = "m"};
    host_.follow({.self = "b", .nodes = {{{.settings = {.name = "b"}, .replicas = {replica}}}}});
    host_.open(relayed_replica);
  }

  /// Whatever it had to say on its way out is lost.
  void restart_origin() {
    origin_ = relay_origin(1000 * ++origin_restarts_);
    awaited.clear();
  }

  void send(const std::string& model = "m") {
    const attempt_id attempt{request_id{++requests_}, 1};
    awaited.emplace(attempt, 0);
    origin_.send("b", {attempt, relayed_replica, model, {{}}});
    collect();
  }

  void cancel_oldest() {
    if (!awaited.empty()) {
      origin_.cancel({awaited.extract(awaited.begin()).key()});
      collect();
    }
  }

  /// Each running attempt gets a token that counts its tokens.
  void step() {
    for (auto& [attempt, tokens] : running) {
      host_.output({{attempt, 0, {.tokens = {{.token = tokens++}}}}});
    }
    collect();
  }

  void finish_oldest() {
    if (!running.empty()) {
      host_.finished(running.extract(running.begin()).key());
      collect();
    }
  }

  void crash_worker() {
    running.clear();
    host_.close(relayed_replica, loss_kind::crash, "it aborted");
    host_.open(relayed_replica);
    collect();
  }

  void deliver() {
    while (!to_host.empty() || !to_origin.empty()) {
      for (relay_message& message : std::exchange(to_host, {})) {
        host_.receive("a", std::get<origin_frame>(std::move(message)));
      }
      for (relay_message& message : std::exchange(to_origin, {})) {
        origin_.receive("b", std::get<host_frame>(std::move(message)));
      }
      collect();
    }
  }

  void tick() {
    origin_.tick();
    host_.tick();
    collect();
  }

  [[nodiscard]] bool is_idle() const { return origin_.is_idle() && host_.is_idle(); }

  std::deque<relay_message> to_host;
  std::deque<relay_message> to_origin;
  /// Each with its number of tokens so far: at the ingress, and at the worker.
  std::map<attempt_id, engine::token_id> awaited;
  std::map<attempt_id, engine::token_id> running;
  std::string last_loss;

private:
  void collect() {
    host_.flush();
    take(origin_.take_effects(), to_host);
    take(host_.take_effects(), to_origin);
  }

  void take(relay_effects effects, std::deque<relay_message>& line) {
    for (relay_effect& effect : effects) {
      if (auto* frame = std::get_if<transmit_frame>(&effect)) {
        line.push_back(std::move(frame->message));
      } else if (const auto* start = std::get_if<start_work>(&effect)) {
        REQUIRE(running.emplace(start->work.attempt, 0).second);
      } else if (const auto* stop = std::get_if<stop_work>(&effect)) {
        REQUIRE(running.erase(stop->cancel.attempt) == 1);
      } else {
        hear(std::get<host_report>(effect));
      }
    }
  }

  void hear(const host_report& report) {
    for (const attempt_update& news : report.updates) {
      REQUIRE(news.update.tokens.at(0).token == awaited.at(news.attempt)++);
    }
    for (const attempt_id attempt : report.finished) {
      REQUIRE(awaited.erase(attempt) == 1);
    }
    for (const attempt_loss& loss : report.losses) {
      last_loss = loss.detail;
      for (const attempt_id attempt : loss.attempts) {
        REQUIRE(awaited.erase(attempt) == 1);
      }
    }
  }

  relay_origin origin_{0};
  relay_host host_{"b"};
  std::uint64_t requests_ = 0;
  std::uint64_t origin_restarts_ = 0;
};

TEST_CASE("a session outlasts a quiet worker, and ends after its last attempt") {
  relay_pair pair;
  pair.send();
  pair.send();
  for (int tick = 0; tick < 2 * ticks_of_silence; ++tick) {
    pair.deliver();
    pair.tick();
  }
  pair.deliver();
  pair.step();
  CHECK(pair.to_origin.size() == 1);
  pair.deliver();
  CHECK(pair.awaited.size() == 2);
  CHECK(pair.awaited == pair.running);
  pair.finish_oldest();
  pair.cancel_oldest();
  pair.cancel_oldest();
  pair.deliver();
  CHECK(pair.running.empty());
  pair.tick();
  pair.deliver();
  CHECK(pair.is_idle());
  CHECK(pair.last_loss.empty());
}

TEST_CASE("any lost frame is noticed by the next tick") {
  relay_pair pair;
  pair.send();
  SECTION("the first") {}
  SECTION("output") {
    pair.deliver();
    pair.step();
  }
  SECTION("a cancellation") {
    pair.deliver();
    pair.send();
    pair.deliver();
    pair.cancel_oldest();
  }
  SECTION("the end of a host that was restarted") {
    pair.deliver();
    pair.restart_host();
  }
  pair.to_host.clear();
  pair.to_origin.clear();
  pair.tick();
  pair.deliver();
  CHECK(pair.last_loss == "node b has lost messages");
  CHECK(pair.awaited.empty());
  CHECK(pair.running.empty());
  CHECK(pair.is_idle());
}

TEST_CASE("both ends give up on silence") {
  relay_pair pair;
  pair.send();
  pair.deliver();
  for (int tick = 0; tick < ticks_of_silence; ++tick) {
    pair.tick();
  }
  CHECK(pair.awaited.size() + pair.running.size() == 2);
  pair.tick();
  CHECK(pair.awaited.size() + pair.running.size() == 0);
  CHECK(pair.last_loss == "node b has been silent for 5 s");
}

TEST_CASE("a host refuses work for a replica of another model") {
  relay_pair pair;
  pair.send("the one before");
  pair.deliver();
  CHECK(pair.running.empty());
  CHECK(pair.last_loss == "replica chat-0 on node b was lost: it is not ready");
}

TEST_CASE("an origin refuses work while its host is far behind in reading") {
  relay_origin origin(0);
  const auto is_sent = [&](std::uint32_t number) {
    const std::vector<engine::token_id> prompt(max_unread_work_bytes / 8);
    origin.send("b", {.attempt = {{}, number}, .sequences = {{prompt}, {prompt}}});
    const relay_effect effect = std::move(origin.take_effects().at(0));
    if (const auto* report = std::get_if<host_report>(&effect)) {
      CHECK(report->updates.at(0).update.end.value().reason == engine::finish_reason::overloaded);
      CHECK(report->finished.size() == 1);
    }
    return std::holds_alternative<transmit_frame>(effect);
  };
  CHECK(is_sent(1));
  CHECK_FALSE(is_sent(2));
  origin.receive("b", {.frames_read = 1});
  CHECK(is_sent(3));
}

TEST_CASE("payloads, pictures and grammars count towards what a host has yet to read") {
  const std::string bulk(max_unread_work_bytes / 2, 'x');
  std::vector<engine::sequence_request> kinds(3);
  kinds[0].job = engine::opaque_job{bulk};
  kinds[1].picture_rows = bulk;
  kinds[2].grammar = bulk;
  for (const engine::sequence_request& sequence : kinds) {
    relay_origin origin(0);
    origin.send("b", {.attempt = {{}, 1}, .sequences = {sequence}});
    origin.send("b", {.attempt = {{}, 2}, .sequences = {sequence}});
    const relay_effects effects = origin.take_effects();
    CHECK(std::holds_alternative<transmit_frame>(effects.at(0)));
    CHECK(std::holds_alternative<host_report>(effects.at(1)));
  }
}

TEST_CASE("under random faults no token is skipped, and both ends come to agree") {
  std::mt19937 random(GENERATE(range(0U, 30U)));
  relay_pair pair;
  const auto drop_one = [&](std::deque<relay_message>& line) {
    if (!line.empty()) {
      line.erase(line.begin() + static_cast<std::ptrdiff_t>(random() % line.size()));
    }
  };
  const std::vector<std::function<void()>> faults{
      [&] { drop_one(pair.to_host); }, [&] { drop_one(pair.to_origin); },
      [&] { pair.restart_host(); },    [&] { pair.restart_origin(); },
      [&] { pair.crash_worker(); },    [&] { pair.cancel_oldest(); }};
  const std::vector<std::function<void()>> events{
      [&] { pair.send(); }, [&] { pair.step(); },          [&] { pair.deliver(); },
      [&] { pair.tick(); }, [&] { pair.finish_oldest(); }, [&] { faults[random() % 6](); }};
  for (int round = 0; round < 20; ++round) {
    for (int count = 0; count < 20; ++count) {
      events[random() % events.size()]();
    }
    pair.deliver();
    pair.tick();
    pair.deliver();
    REQUIRE(pair.awaited == pair.running);
  }
}

} // namespace
} // namespace troupe::cluster
