#include "actors/worker/worker.hpp"

#include <cstdlib>
#include <thread>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "actors/node_agent/worker_launcher.hpp"
#include "actors/worker/load_engine.hpp"
#include "engine/types/invariant.hpp"
#include "transport/wire/worker_messages.hpp"

namespace troupe::actors {

struct engine_loaded {
  std::shared_ptr<engine::replica_engine> engine;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::engine_loaded)

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

using self_type = worker_actor::extend_with<accepts<engine_loaded>>;

constexpr std::uint64_t bytes_between_receipts = std::uint64_t{1} << 20U;

constexpr const char* faults_variable = "TROUPE_WORKER_FAULTS";

std::string_view variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Throws `std::invalid_argument`.
engine::fault_plan wanted_faults() {
  const std::string_view text = variable_or_empty(faults_variable);
  auto plan = engine::parse_fault_plan(text, variable_or_empty(replica_variable));
  if (plan != engine::fault_plan{}) {
    spdlog::warn("this worker fails on purpose: {}={}", faults_variable, text);
  }
  return plan;
}

/// Blocks while the model loads.
void load_for(const self_type& host, const frame_receiver& link, const engine::replica_spec& spec,
              const engine::fault_plan& faults, head_start ahead) {
  // The engine's threads write to the link directly: a way through the actor's mailbox would wake
  // one more thread on every step.
  const auto forward = [link](engine::engine_report report) {
    caf::anon_send(link, wire::encode(std::move(report)));
  };
  try {
    caf::anon_send(host, engine_loaded{load_engine(spec, faults, forward, std::move(ahead))});
  } catch (const engine::model_error& error) {
    caf::anon_send(link, wire::encode(wire::load_failed{error.what(), true}));
  } catch (const std::exception& error) {
    const std::string text = fmt::format("cannot load the model: {}", error.what());
    caf::anon_send(link, wire::encode(wire::load_failed{text, false}));
  }
}

struct worker_start {
  frame_receiver link;
  head_start ahead;
};

class worker {
public:
  worker(self_type::pointer self, worker_start start)
      : self_(self), link_(std::move(start.link)), ahead_(std::move(start.ahead)) {
    self_->monitor(link_);
    write(wire::hello{});
  }

  void handle(const wire::frame& bytes) {
    if (auto message = wire::decode_to_worker(bytes)) {
      std::visit([this](auto& body) { receive(std::move(body)); }, *message);
    }
    bytes_read_ += bytes.size();
    if (bytes_read_ - bytes_at_last_receipt_ >= bytes_between_receipts) {
      bytes_at_last_receipt_ = bytes_read_;
      write(wire::receipt{bytes_read_});
    }
  }

  void handle(engine_loaded result) {
    loader_.join();
    engine_ = std::move(result.engine);
    engine::replica_facts facts = engine_->facts();
    facts.runtime = runtime_;
    write(wire::model_loaded{std::move(facts)});
  }

  void handle(leave_service /*order*/) { write(wire::leaving{}); }

  void handle_down(const caf::down_msg& /*down*/) { self_->quit(); }

private:
  void receive(wire::load_model message) {
    try {
      faults_ = wanted_faults();
    } catch (const std::invalid_argument& error) {
      write(wire::load_failed{fmt::format("in {}, {}", faults_variable, error.what()), true});
      return;
    }
    runtime_ = message.spec.source.runtime;
    loader_ = std::jthread(load_for, self_type(self_), link_, std::move(message.spec), faults_,
                           std::move(ahead_));
  }

  void receive(wire::submit_sequences message) {
    invariant(engine_ != nullptr, "sequences come after the model has loaded");
    for (wire::numbered_sequence& sequence : message.sequences) {
      if (!faults_.stalls(sequence.request)) {
        engine_->submit(sequence.id, std::move(sequence.request));
      }
    }
    engine_->flush();
  }

  void receive(const wire::cancel_sequences& message) {
    invariant(engine_ != nullptr, "cancellations come after the model has loaded");
    for (const engine::sequence_id id : message.ids) {
      engine_->cancel(id);
    }
  }

  void receive(wire::submit_probe message) {
    invariant(engine_ != nullptr, "probes come after the model has loaded");
    engine_->probe(message.id);
  }

  void receive(wire::deliver_letter message) {
    invariant(engine_ != nullptr, "letters come after the model has loaded");
    engine_->deliver(std::move(message.mail));
  }

  void receive(wire::lose_peer message) {
    invariant(engine_ != nullptr, "a worker has peers after the model has loaded");
    engine_->lose(std::move(message.peer));
  }

  void receive(wire::take_pulse /*message*/) {
    invariant(engine_ != nullptr, "the pulse is taken after the model has loaded");
    write(wire::pulse_report{engine_->pulse()});
  }

  void write(const wire::from_worker& message) { self_->send(link_, wire::encode(message)); }

  self_type::pointer self_;
  frame_receiver link_;
  head_start ahead_;
  engine::fault_plan faults_;
  config::runtime_kind runtime_{};
  std::jthread loader_;
  std::shared_ptr<engine::replica_engine> engine_;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_at_last_receipt_ = 0;
};

} // namespace

worker_actor spawn_worker(caf::actor_system& system, frame_receiver link, head_start ahead) {
  return spawn_actor<self_type, worker>(system, worker_start{std::move(link), std::move(ahead)});
}

} // namespace troupe::actors
