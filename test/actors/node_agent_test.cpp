#include "actors/node_agent/node_agent.hpp"

#include <caf/actor_system_config.hpp>
#include <caf/scheduler/test_coordinator.hpp>
#include <caf/scoped_actor.hpp>
#include <catch2/catch.hpp>

#include "test/support/simulated_worker.hpp"

namespace troupe::actors {
namespace {

using namespace std::chrono_literals;
using cluster::end_cause;

constexpr engine::token_id poison_token = 7;
constexpr const char* replica_path = "agent/chat-0";

/// The real agent, links and watchers in virtual time. One mailbox plays all other actors.
class agent_rig {
public:
  explicit agent_rig(std::string faults = "") : faults_(std::move(faults)) {
    agent_ = spawn_node_agent(system_, {.launch = machine.launcher(),
                                        .manager = address(as<accepts<replica_report>>()),
                                        .registry = address(as<worker_registry>()),
                                        .recorder = address(as<event_sink>()),
                                        .tree = tree,
                                        .path = "agent"});
    start(0);
  }
  agent_rig(const agent_rig&) = delete;
  agent_rig& operator=(const agent_rig&) = delete;

  ~agent_rig() {
    stop_actor(agent_);
    pass(1h);
    machine.processes.clear();
  }

  void start(std::uint32_t index) {
    tell(start_worker{.replica = {"chat", index}, .env = {{"TROUPE_WORKER_FAULTS", faults_}}});
    pass(2100ms);
    link_ = take<worker_arrived>().at(0).link;
  }

  template <class Message>
  void tell(Message message) {
    caf::anon_send(agent_, std::move(message));
    pass(0s);
  }

  void show(std::vector<cluster::replica_view> replicas) {
    auto view = std::make_shared<cluster::cluster_view>();
    view->self = "a";
    view->nodes.push_back({{.replicas = std::move(replicas)}, cluster::node_state::up});
    tell(view_changed{view});
  }

  /// To the link that arrived last.
  void submit(int request, engine::token_id prompt, std::uint32_t tokens, bool alone = false,
              const std::optional<dispatch_client>& client = std::nullopt) {
    dispatch work{.attempt = {cluster::request_id(request), 1},
                  .sequences = {{.prompt = {prompt}, .max_tokens = tokens}},
                  .client = client.value_or(as<dispatch_client>()),
                  .alone = alone};
    caf::anon_send(link_, assign{std::move(work), as<accepts<attempt_finished>>()});
    pass(0s);
  }

  void cancel(int request) {
    caf::anon_send(link_, cancel_dispatch{{cluster::request_id(request), 1}});
    pass(0s);
  }

  void pass(cluster::duration span) {
    auto& scheduler = dynamic_cast<caf::scheduler::test_coordinator&>(system_.scheduler());
    auto& clock = scheduler.clock();
    const cluster::time_point end = clock.now() + span;
    scheduler.run();
    while (!clock.schedule().empty() && clock.schedule().begin()->first <= end) {
      scheduler.trigger_timeout();
      scheduler.run();
    }
    clock.current_time = end;
    while (peer_->has_next_message()) {
      letters_.push_back(peer_->dequeue()->move_content_to_message());
    }
  }

  /// Those of one type that have come since it was last taken.
  template <class Message>
  std::vector<Message> take() {
    std::vector<Message> found;
    std::erase_if(letters_, [&](const caf::message& letter) {
      if (letter.match_elements<Message>()) {
        found.push_back(letter.get_as<Message>(0));
      }
      return letter.match_elements<Message>();
    });
    return found;
  }

  template <class Event>
  std::vector<Event> take_reports() {
    std::vector<Event> found;
    for (const replica_report& report : take<replica_report>()) {
      if (const auto* event = std::get_if<Event>(&report.event)) {
        found.push_back(*event);
      }
    }
    return found;
  }

  std::string take_event_kinds() {
    std::string kinds;
    for (const record_event& news : take<record_event>()) {
      kinds += news.event.kind + " ";
    }
    return kinds;
  }

  /// As in "+1 -1": attempts that were placed and that have finished, in order.
  std::string take_turns() {
    std::string turns;
    for (const caf::message& letter : std::exchange(letters_, {})) {
      if (letter.match_elements<dispatch_placed>()) {
        turns += "+" + number_of(letter.get_as<dispatch_placed>(0).attempt);
      } else if (letter.match_elements<attempt_finished>()) {
        turns += "-" + number_of(letter.get_as<attempt_finished>(0).attempt);
      }
    }
    return turns;
  }

  caf::actor_system& system() { return system_; }

  test::simulated_machine machine;
  std::shared_ptr<actor_tree> tree = std::make_shared<actor_tree>();

private:
  struct virtual_time : caf::actor_system_config {
    virtual_time() { set("scheduler.policy", caf::atom("testing")); }
  };

  static std::string number_of(cluster::attempt_id attempt) {
    return std::to_string(static_cast<std::uint64_t>(attempt.request)) + " ";
  }

  template <class Handle>
  Handle as() {
    return caf::actor_cast<Handle>(peer_);
  }

  std::string faults_;
  virtual_time config_;
  caf::actor_system system_{config_};
  caf::scoped_actor peer_{system_};
  std::vector<caf::message> letters_;
  node_agent_actor agent_;
  worker_link_actor link_;
};

cluster::replica_view viewed_replica(std::uint32_t index, double speed = 50) {
  return {.id = {"chat", index},
          .node = "a",
          .state = cluster::replica_state::ready,
          .pid = static_cast<std::int32_t>(index),
          .facts = engine::replica_facts{},
          .load = {.running = 1},
          .health = {speed}};
}

TEST_CASE("each way for a worker to end has its cause") {
  const auto [fault, cause] = GENERATE(table<std::string, end_cause>({
      {"crash_on=7", end_cause::crashed},
      {"hang_on=7", end_cause::hung},
      {"stall_on=7", end_cause::hung},
      {"freeze", end_cause::frozen},
      {"kill", end_cause::stopped},
      {"kill the link", end_cause::stopped},
  }));
  CAPTURE(fault);
  agent_rig node(fault.ends_with("=7") ? fault : "");
  node.submit(1, poison_token, 1000);
  node.machine.processes[0]->is_frozen = fault == "freeze";
  if (fault == "kill") {
    node.machine.processes[0]->kill();
  } else if (fault == "kill the link") {
    REQUIRE(node.tree->kill(std::string(replica_path) + "/worker_link"));
  }
  node.pass(6s);
  const auto departures = node.take<worker_departed>();
  const auto ends = node.take_reports<cluster::worker_ended>();
  REQUIRE(departures.size() == 1);
  REQUIRE(ends.size() == 1);
  CHECK(departures[0].cause == cause);
  CHECK(ends[0].cause == cause);
  CHECK(node.tree->views().empty());
}

TEST_CASE("a sound worker lives through overload and idleness, and is announced with each view") {
  agent_rig node;
  for (int request = 0; request < 100; ++request) {
    node.submit(request, request, 150);
  }
  node.pass(2min);
  CHECK(node.take<attempt_finished>().size() == 100);
  CHECK(node.take_event_kinds().empty());
  node.show({});
  CHECK(node.take<worker_arrived>().size() == 1);
}

TEST_CASE("a stopped worker finishes its requests first, for a limited time") {
  agent_rig node("slow_step_ms=985");
  const std::uint32_t tokens = GENERATE(100, 1000);
  node.submit(1, 1, tokens);
  node.tell(stop_worker{{"chat", 0}});
  CHECK(node.take_reports<cluster::worker_leaving>().size() == 1);
  node.pass(99s);
  CHECK(node.take<worker_departed>().empty());
  node.pass(502s);
  const bool has_finished = tokens == 100;
  CHECK(node.take<attempt_finished>().size() == (has_finished ? 1 : 0));
  CHECK(node.take<worker_departed>().at(0).error ==
        (has_finished ? "its worker was told to stop"
                      : "its worker was told to stop, and had 1 requests left after 600 s"));
}

TEST_CASE("a watcher that fails is replaced, and the worker stays") {
  agent_rig node("hang_on=7");
  REQUIRE(node.tree->kill(std::string(replica_path) + "/health_watcher"));
  node.pass(1s);
  const cluster::actor_view watcher = node.tree->views().at(2);
  CHECK((watcher.is_running && watcher.restarts == 1 && watcher.last_error == "it was killed"));
  CHECK(node.take<worker_departed>().empty());
  node.submit(1, poison_token, 1);
  node.pass(6s);
  CHECK(node.take_event_kinds() == "actor_failed replica_hung ");
}

TEST_CASE("the log of a replica spans its workers") {
  agent_rig node;
  node.machine.processes[0]->request.on_output("last words\n");
  node.machine.processes[0]->kill();
  node.pass(0s);
  node.start(0);
  std::vector<std::optional<std::string>> logs;
  for (const std::uint32_t index : {0, 1}) {
    node.tell(read_worker_log{{"chat", index}, [&](auto log) { logs.push_back(std::move(log)); }});
  }
  CHECK(logs.at(0) ==
        "[worker 0 started]\nlast words\n"
        "[worker 0 ended: its worker was killed by SIGKILL]\n[worker 1 started]\n");
  CHECK_FALSE(logs.at(1));
}

TEST_CASE("the attempts of a client that has ended are cancelled") {
  agent_rig node;
  {
    const caf::scoped_actor client(node.system());
    node.submit(1, 1, 1000, false, caf::actor_cast<dispatch_client>(client));
    node.pass(1s);
  }
  node.pass(100ms);
  CHECK(node.take_reports<cluster::worker_load_changed>().back().load.running == 0);
  CHECK(node.take_turns() == "-1 ");
}

TEST_CASE("an attempt runs alone, and those held behind it count as waiting") {
  agent_rig node;
  node.submit(1, 1, 10);
  node.submit(2, 1, 10, true);
  node.submit(3, 1, 10, true);
  node.submit(4, 1, 10);
  node.submit(5, 1, 10);
  node.cancel(5);
  CHECK(node.take_reports<cluster::worker_load_changed>().back().load.waiting == 3);
  node.pass(1s);
  CHECK(node.take_turns() == "+1 -5 -1 +2 -2 +4 -4 +3 -3 ");
}

TEST_CASE("an attempt is not alone with a cancelled one that hangs") {
  agent_rig node("hang_on=7");
  node.submit(1, poison_token, 1);
  node.submit(2, 1, 1, true);
  node.cancel(1);
  node.pass(6s);
  CHECK(node.take<worker_departed>().size() == 1);
  CHECK(node.take_turns() == "+1 -1 ");
}

TEST_CASE("workers that freeze together are killed in turn") {
  agent_rig node;
  node.start(1);
  node.show({viewed_replica(0), viewed_replica(1)});
  for (const auto& process : node.machine.processes) {
    process->is_frozen = true;
  }
  node.pass(20s);
  CHECK(node.take_event_kinds() == "replica_frozen verdict_held ");
  node.pass(6s);
  CHECK(node.take_event_kinds() == "replica_frozen ");
}

TEST_CASE("a slow replica is drained on suspicion, and blames no request") {
  agent_rig node;
  node.submit(1, 1, 4000);
  for (int second = 0; second < 11; ++second) {
    node.pass(1s);
    node.show({viewed_replica(0, 10), viewed_replica(1)});
  }
  CHECK(node.take_event_kinds() == "replica_slow ");
  CHECK(node.take_reports<cluster::worker_leaving>().at(0).is_suspect);
  node.pass(10s);
  const worker_departed departure = node.take<worker_departed>().at(0);
  CHECK(departure.cause == end_cause::stopped);
  CHECK_THAT(departure.error, Catch::StartsWith("its speed was 10.0"));
}

} // namespace
} // namespace troupe::actors
