#include "cluster/replicas/worker_agenda.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

/// An agenda whose worker has loaded, and has yet to answer the probes 1 and 2.
class agenda_script {
public:
  agenda_script() { agenda.loaded({}); }

  void assign(std::uint32_t number, std::size_t sequences = 1, bool alone = false,
              std::uint64_t unread_bytes = 0) {
    agenda.assign(attempt(number), std::vector<engine::sequence_request>(sequences), alone,
                  unread_bytes, time_point{});
  }

  void end_sequence(std::uint64_t id) {
    engine::engine_report report;
    report.updates.push_back({.id = engine::sequence_id{id}, .end = engine::sequence_end{}});
    agenda.reported(std::move(report), time_point{});
  }

  void get_ready() {
    end_sequence(1);
    end_sequence(2);
    told();
  }

  /// The effects since the last call, but for changes of the load.
  std::string told() {
    std::string text;
    for (const agenda_effect& effect : agenda.take_effects()) {
      const std::string next = std::visit([](const auto& each) { return say(each); }, effect);
      text += text.empty() || next.empty() ? next : ", " + next;
    }
    return text;
  }

  static attempt_id attempt(std::uint32_t number) { return {request_id{7}, number}; }

  worker_agenda agenda{replica_id{"chat", 0}, config::runtime_settings{}, time_point{}};

private:
  static std::string list(std::string text, const std::vector<engine::sequence_id>& ids) {
    for (const engine::sequence_id id : ids) {
      text += " " + std::to_string(static_cast<std::uint64_t>(id));
    }
    return text;
  }

  static std::string say(const attempt_taken& effect) {
    return "taken " + std::to_string(effect.attempt.number);
  }
  static std::string say(const attempt_over& effect) {
    return "over " + std::to_string(effect.attempt.number);
  }
  static std::string say(const submit_attempt& effect) {
    CHECK(effect.ids.size() == effect.sequences.size());
    return list("submit", effect.ids);
  }
  static std::string say(const stop_sequences& effect) { return list("stop", effect.ids); }
  static std::string say(const send_probe& effect) { return list("probe", {effect.id}); }
  static std::string say(const await_load_report& /*effect*/) { return ""; }
  static std::string say(const attempt_output& effect) {
    const attempt_update& first = effect.updates.at(0);
    const bool is_refusal = first.update.end.value().reason == engine::finish_reason::overloaded;
    return (is_refusal ? "refusal " : "output ") + std::to_string(first.attempt.number);
  }
  static std::string say(const replica_event& news) {
    if (std::holds_alternative<worker_loaded>(news)) {
      return "ready";
    }
    return std::holds_alternative<worker_ended>(news) ? "ended" : "";
  }
};

TEST_CASE("a worker is ready once it has answered its second probe") {
  agenda_script script;
  CHECK(script.told() == "probe 1, probe 2");
  script.end_sequence(1);
  CHECK(script.told().empty());
  script.end_sequence(2);
  CHECK(script.told() == "ready");
}

TEST_CASE("a draining worker ends with the last sequence of its last attempt") {
  agenda_script script;
  script.get_ready();
  script.assign(1, 2);
  script.agenda.drain();
  CHECK(script.told() == "taken 1, submit 3 4");
  script.end_sequence(3);
  CHECK(script.told() == "output 1");
  script.end_sequence(4);
  CHECK(script.told() == "output 1, over 1, ended");
}

TEST_CASE("a suspect starts once a probe shows the worker empty, and the others after it") {
  agenda_script script;
  script.get_ready();
  script.assign(1);
  script.assign(2, 1, true);
  script.assign(3, 2);
  script.agenda.cancel(agenda_script::attempt(3), 0U, time_point{});
  CHECK(script.told() == "taken 1, submit 3");
  script.agenda.cancel(agenda_script::attempt(1), std::nullopt, time_point{});
  CHECK(script.told() == "stop 3, over 1, probe 7");
  script.end_sequence(7);
  CHECK(script.told() == "taken 2, submit 4");
  script.end_sequence(4);
  CHECK(script.told() == "output 2, over 2, taken 3, submit 6");
}

TEST_CASE("none of the attempts that are abandoned together reaches the worker") {
  agenda_script script;
  script.get_ready();
  script.assign(1);
  script.assign(2, 1, true);
  script.assign(3);
  script.told();
  script.agenda.abandon(
      {agenda_script::attempt(1), agenda_script::attempt(2), agenda_script::attempt(3)},
      time_point{});
  CHECK(script.told() == "over 3, over 2, stop 3, over 1");
}

TEST_CASE("attempts are refused while too much waits for the worker") {
  agenda_script script;
  script.get_ready();
  script.assign(1, 1, false, max_unread_worker_bytes + 1);
  CHECK(script.told() == "taken 1, refusal 1, over 1");
  script.assign(2, max_held_sequences, true);
  script.told();
  script.assign(3);
  CHECK(script.told() == "taken 3, refusal 3, over 3");
}

} // namespace
} // namespace troupe::cluster
