#include "actors/worker/worker.hpp"

#include <cstdlib>
#include <thread>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "actors/node_agent/worker_launcher.hpp"
#include "actors/worker/load_engine.hpp"
#include "engine/ranks/rank_meeting.hpp"
#include "engine/types/invariant.hpp"
#include "transport/kv/rank_ports.hpp"
#include "transport/wire/worker_messages.hpp"

namespace troupe::actors {

struct engine_loaded {
  std::shared_ptr<engine::replica_engine> engine;
};

struct engine_refused {
  transport::wire::load_failed why;
};

struct engine_stopped {
  engine::engine_failure why;
};

struct greeting_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::engine_loaded)
TROUPE_LOCAL_MESSAGE(troupe::actors::engine_refused)
TROUPE_LOCAL_MESSAGE(troupe::actors::engine_stopped)
TROUPE_LOCAL_MESSAGE(troupe::actors::greeting_due)

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

using self_type =
    worker_actor::extend_with<accepts<engine_loaded, engine_refused, engine_stopped, greeting_due>>;

constexpr std::uint64_t bytes_between_receipts = std::uint64_t{1} << 20U;

constexpr std::chrono::milliseconds greeting_interval{50};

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

using engine_loader =
    std::function<std::unique_ptr<engine::replica_engine>(engine::report_listener)>;

/// Blocks while the model loads.
void load_for(const self_type& host, const frame_receiver& link, const engine_loader& load) {
  // The engine's threads write to the link directly: a way through the actor's mailbox would wake
  // one more thread on every step.
  const auto forward = [host, link](engine::engine_report report) {
    if (report.failure) {
      caf::anon_send(host, engine_stopped{std::move(*report.failure)});
    } else {
      caf::anon_send(link, wire::encode(std::move(report)));
    }
  };
  const auto fail = [&](wire::load_failed why) {
    caf::anon_send(host, engine_refused{std::move(why)});
  };
  try {
    caf::anon_send(host, engine_loaded{load(forward)});
  } catch (const engine::self_check_error& error) {
    fail({.error = error.what(), .is_permanent = true, .is_device_fault = true});
  } catch (const engine::model_error& error) {
    fail({.error = error.what(), .is_permanent = true});
  } catch (const engine::device_memory_error& error) {
    fail({.error = fmt::format("cannot load the model: {}", error.what())});
  } catch (const engine::device_error& error) {
    fail(
        {.error = fmt::format("cannot load the model: {}", error.what()), .is_device_fault = true});
  } catch (const std::exception& error) {
    fail({.error = fmt::format("cannot load the model: {}", error.what())});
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
    facts.runtime = spec_.source.runtime;
    write(wire::model_loaded{std::move(facts)});
  }

  void handle(engine_refused result) {
    tell_rank_0({.error = result.why.error, .is_permanent = result.why.is_permanent});
    write(std::move(result.why));
  }

  void handle(engine_stopped news) {
    if (news.why.is_device_fault) {
      tell_rank_0({.error = news.why.error});
    }
    write(wire::step_report{.failure = std::move(news.why)});
  }

  void handle(greeting_due /*tick*/) {
    if (meeting_ && !meeting_->has_met()) {
      write(wire::step_report{.letters = meeting_->greetings()});
      self_->delayed_send(self_, greeting_interval, greeting_due{});
    }
  }

  void handle(leave_service /*order*/) { write(wire::leaving{}); }

  void handle_down(const caf::down_msg& /*down*/) { self_->quit(); }

private:
  void receive(wire::load_model message) {
    spec_ = std::move(message.spec);
    try {
      faults_ = wanted_faults();
    } catch (const std::invalid_argument& error) {
      write(wire::load_failed{fmt::format("in {}, {}", faults_variable, error.what()), true});
      return;
    }
    if (!spec_.ranks.empty()) {
      await_other_ranks();
      return;
    }
    start_loading(
        [spec = spec_, faults = faults_, ahead = std::move(ahead_)](auto on_report) mutable {
          return load_engine(spec, faults, std::move(on_report), std::move(ahead));
        });
  }

  void start_loading(engine_loader load) {
    loader_ = std::jthread(load_for, self_type(self_), link_, std::move(load));
  }

  void await_other_ranks() {
    try {
      ports_ = std::make_shared<transport::kv::rank_ports>(spec_.site, spec_.rank());
    } catch (const engine::peer_error& error) {
      handle(engine_refused{{fmt::format("cannot listen for its other ranks: {}", error.what())}});
      return;
    }
    meeting_.emplace(spec_.ranks, spec_.own_rank, ports_->own());
    handle(greeting_due{});
  }

  /// Follows any news of another rank.
  void follow_meeting(const engine::rank_meeting& meeting) {
    if (const auto& end = meeting.end()) {
      write(wire::load_failed{end->error, end->is_permanent});
    } else if (meeting.has_met() && ports_) {
      start_loading([spec = spec_, faults = faults_, ports = std::exchange(ports_, nullptr),
                     theirs = meeting.theirs()](auto on_report) {
        return load_rank(spec, faults, std::move(on_report), std::move(*ports).connect(theirs));
      });
    }
  }

  void tell_rank_0(engine::rank_note note) {
    if (spec_.rank().is_follower()) {
      write(wire::step_report{.letters = {{spec_.ranks.front(), {.note = std::move(note)}}}});
    }
  }

  void receive(wire::take_leave /*message*/) { tell_rank_0({.is_leaving = true}); }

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
    const std::optional<engine::rank_note>& note = message.mail.letter.note;
    if (!note && engine_) {
      engine_->deliver(std::move(message.mail));
    } else if (note && note->is_leaving) {
      write(wire::leaving{});
    } else if (note && meeting_) {
      if (auto answers = meeting_->read(message.mail.peer, *note); !answers.empty()) {
        write(wire::step_report{.letters = std::move(answers)});
      }
      follow_meeting(*meeting_);
    }
  }

  void receive(wire::lose_peer message) {
    if (meeting_) {
      meeting_->lose(message.peer);
      follow_meeting(*meeting_);
    }
    if (engine_) {
      engine_->lose(std::move(message.peer));
    }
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
  engine::replica_spec spec_;
  /// Of a rank, until it has met the others.
  std::shared_ptr<transport::kv::rank_ports> ports_;
  std::optional<engine::rank_meeting> meeting_;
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
