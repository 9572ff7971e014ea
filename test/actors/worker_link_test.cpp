#include "actors/worker_link/worker_link.hpp"

#include <caf/actor_system_config.hpp>
#include <caf/scheduler/test_coordinator.hpp>
#include <caf/scoped_actor.hpp>
#include <catch2/catch.hpp>

#include "actors/framework/spawn.hpp"
#include "transport/wire/worker_messages.hpp"

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

/// The real link in virtual time. One mailbox plays its agent, router, client and worker.
class rig {
public:
  rig() {
    link_ = spawn_worker_link(system_, {.replica = {"chat", 0}, .agent = as<worker_report>()});
    say(wire::hello{});
  }
  rig(const rig&) = delete;
  rig& operator=(const rig&) = delete;

  ~rig() {
    stop_actor(link_);
    scheduler().run();
  }

  void say(const wire::from_worker& message) { send(wire::encode(message)); }

  void load() {
    say(wire::model_loaded{});
    for (const std::uint64_t probe : {1, 2}) {
      say(wire::step_report{{{.id = engine::sequence_id{probe}, .end = engine::sequence_end{}}}});
    }
    take<wire::frame>();
  }

  void assign_prompt(std::uint64_t request, std::vector<engine::token_id> prompt) {
    const auto client = caf::actor_cast<dispatch_client>(peer_);
    send(assign{{{cluster::request_id{request}, 1}, "chat", {{std::move(prompt)}}, client},
                as<attempt_finished>()});
  }

  template <class Message>
  void send(Message message) {
    peer_->send(link_, std::move(message));
    scheduler().run();
  }

  void pass_all_deadlines() {
    while (scheduler().trigger_timeout()) {
      scheduler().run();
    }
  }

  /// Empties the mailbox, and returns what it held of one type.
  template <class Message>
  std::vector<Message> take() {
    std::vector<Message> found;
    while (const caf::mailbox_element_ptr letter = next_letter()) {
      if (letter->content().match_elements<Message>()) {
        found.push_back(letter->content().get_as<Message>(0));
      }
    }
    return found;
  }

  std::string last_words() {
    const std::vector<worker_report> reports = take<worker_report>();
    REQUIRE(reports.size() == 1);
    return std::get<cluster::worker_ended>(reports[0].event).error;
  }

private:
  struct virtual_time : caf::actor_system_config {
    virtual_time() { set("scheduler.policy", caf::atom("testing")); }
  };

  template <class Message>
  accepts<Message> as() {
    return caf::actor_cast<accepts<Message>>(peer_);
  }

  caf::mailbox_element_ptr next_letter() {
    return peer_->has_next_message() ? peer_->dequeue() : nullptr;
  }

  caf::scheduler::test_coordinator& scheduler() {
    return dynamic_cast<caf::scheduler::test_coordinator&>(system_.scheduler());
  }

  virtual_time config_;
  caf::actor_system system_{config_};
  caf::scoped_actor peer_{system_};
  local_worker_link link_;
};

TEST_CASE("a link gives up on a worker that does not load") {
  rig link;
  link.pass_all_deadlines();
  CHECK_THAT(link.last_words(), Catch::Contains("did not load within 30 minutes"));
}

TEST_CASE("the deadline for loading spares a worker that has loaded") {
  rig link;
  link.load();
  link.pass_all_deadlines();
  CHECK(link.take<worker_report>().empty());
}

TEST_CASE("a link gives up on a worker that sends a garbled frame") {
  rig link;
  link.send(wire::frame{'\xc1'});
  CHECK_THAT(link.last_words(), Catch::Contains("not msgpack"));
}

TEST_CASE("a link refuses work while its worker is far behind in reading") {
  rig link;
  link.load();
  // Each of these ids takes five bytes.
  link.assign_prompt(1, std::vector<engine::token_id>(13U << 20U, 100000));
  std::uint64_t written = 0;
  for (const wire::frame& bytes : link.take<wire::frame>()) {
    written += bytes.size();
  }

  link.assign_prompt(2, {1});
  const std::vector<step_output> refusal = link.take<step_output>();
  REQUIRE(refusal.size() == 1);
  CHECK(refusal[0].updates.at(0).update.end.value().reason == engine::finish_reason::overloaded);

  link.say(wire::receipt{written});
  link.assign_prompt(3, {1});
  CHECK(link.take<wire::frame>().size() == 1);
}

} // namespace
} // namespace troupe::actors
