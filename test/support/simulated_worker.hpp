#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "actors/framework/spawn.hpp"
#include "actors/node_agent/worker_launcher.hpp"
#include "engine/llm/faults.hpp"
#include "test/support/simulated_engine.hpp"
#include "test/support/simulated_process.hpp"
#include "transport/wire/worker_messages.hpp"

// A worker for virtual time: the real engine core and the toy model in an actor of the node's own
// system. It obeys TROUPE_WORKER_FAULTS in its endpoint's `env`. For one thread only.

namespace troupe::test {

class simulated_worker {
public:
  using handle_type = actors::frame_receiver::extend_with<actors::accepts<simulated_job>>;

  static constexpr std::chrono::milliseconds step_time{15};

  simulated_worker(handle_type::pointer self, std::shared_ptr<simulated_process> process)
      : self_(self),
        process_(std::move(process)),
        site_(*process_->site),
        link_(process_->request.link),
        engine_(
            {.fabric = site_.fabric,
             .kv_blocks = site_.kv_blocks,
             .now = [self] { return self->clock().now(); },
             .later = std::bind_front(&simulated_worker::later, this),
             .is_running = [this] { return !process_->is_frozen && !process_->has_exited; },
             .on_step = std::bind_front(&simulated_worker::begin_step, this),
             .on_stage = [this](auto stage,
                                auto tokens) { site_.hooks.on_stage(*process_, stage, tokens); },
             .on_report = std::bind_front(&simulated_worker::report, this)}) {
    if (process_->has_exited) {
      return;
    }
    faults_ = engine::parse_fault_plan(process_->request.env["TROUPE_WORKER_FAULTS"],
                                       to_string(process_->request.replica));
    write(transport::wire::hello{});
  }

  void handle(transport::wire::frame bytes) {
    engine_.run([this, bytes = std::move(bytes)] {
      std::visit([this](auto&& body) { receive(std::forward<decltype(body)>(body)); },
                 transport::wire::decode_to_worker(bytes).value());
    });
  }

  void handle(simulated_job job) { engine_.run(std::move(job.run)); }

private:
  void later(std::chrono::nanoseconds delay, std::function<void()> job) {
    self_->delayed_send(self_, delay, simulated_job{std::move(job)});
  }

  void receive(const transport::wire::load_model& /*message*/) {
    engine::replica_facts facts = engine_.facts();
    facts.threads = 1;
    // Routers guess from it, until they have measured, that a full step takes about `step_time`.
    facts.weight_bytes = 6'000'000;
    write(transport::wire::model_loaded{facts});
    if (site_.costs) {
      engine_.set_costs(*site_.costs);
    }
  }

  void receive(transport::wire::submit_sequences message) {
    for (auto& [id, request] : message.sequences) {
      site_.hooks.on_submit(*process_, request);
      if (!faults_.stalls(request)) {
        engine_.take(engine::submit_order{id, std::move(request)});
      }
    }
  }

  void receive(const transport::wire::cancel_sequences& message) {
    for (const engine::sequence_id id : message.ids) {
      engine_.take(engine::cancel_order{id});
    }
  }

  void receive(transport::wire::submit_probe message) {
    engine_.take(engine::probe_order{message.id});
  }

  void receive(transport::wire::deliver_letter message) { engine_.take(std::move(message.mail)); }

  void receive(transport::wire::lose_peer message) {
    process_->lost_peers.push_back(message.peer);
    engine_.take(engine::peer_loss{std::move(message.peer)});
  }

  /// Only the ranks of a group have anyone to tell.
  static void receive(transport::wire::take_leave /*message*/) {}

  void receive(transport::wire::take_pulse /*message*/) {
    write(transport::wire::pulse_report{engine_.pulse()});
  }

  std::optional<std::chrono::microseconds> begin_step(const engine::step_batch& batch) {
    site_.hooks.on_step(*process_, batch);
    const auto meets = [&](std::optional<engine::token_id> token) {
      return std::ranges::any_of(batch.readouts, [&](const engine::readout& row) {
        return std::ranges::count(row.history.first(row.prompt_tokens), token) > 0;
      });
    };
    if (meets(faults_.crash_on)) {
      process_->exit({"was killed by SIGABRT", true});
    }
    if (meets(faults_.hang_on) || meets(faults_.spin_on)) {
      return std::nullopt;
    }
    return step_time + faults_.slow_step + (faults_.slow_token * engine::size_of(batch).tokens);
  }

  void report(const engine::engine_report& news) {
    process_->load = news.load;
    if (news.kv) {
      process_->kv = *news.kv;
    }
    write(news);
  }

  void write(const transport::wire::from_worker& message) {
    self_->send(link_, transport::wire::encode(message));
  }

  handle_type::pointer self_;
  std::shared_ptr<simulated_process> process_;
  const simulated_site& site_;
  actors::frame_receiver link_;
  engine::fault_plan faults_;
  simulated_engine engine_;
};

/// Launches simulated workers, and must outlive them. A worker's pid is its place in `processes`.
struct simulated_machine {
  std::vector<std::shared_ptr<simulated_process>> processes;
  std::string node;
  std::shared_ptr<simulated_site> site = std::make_shared<simulated_site>();

  actors::worker_launcher launcher() {
    return [this](actors::launch_request request) {
      caf::actor_system& system = request.link.home_system();
      engine::kv_peer name{node, to_string(request.replica)};
      const auto process =
          std::make_shared<simulated_process>(std::move(name), std::move(request), site);
      process->actor =
          actors::spawn_actor<simulated_worker::handle_type, simulated_worker>(system, process)
              .address();
      processes.push_back(process);
      return std::make_unique<owner>(process, static_cast<std::int32_t>(processes.size() - 1));
    };
  }

private:
  class owner final : public actors::launched_worker {
  public:
    owner(std::shared_ptr<simulated_process> process, std::int32_t pid)
        : process_(std::move(process)), pid_(pid) {}
    owner(const owner&) = delete;
    owner& operator=(const owner&) = delete;
    ~owner() override { process_->kill(); }

    [[nodiscard]] std::int32_t pid() const override { return pid_; }

    [[nodiscard]] cluster::process_vitals vitals(transport::vitals_depth /*depth*/) const override {
      return {.is_stopped = process_->is_frozen};
    }

    void kill() override { process_->kill(); }

  private:
    std::shared_ptr<simulated_process> process_;
    std::int32_t pid_;
  };
};

} // namespace troupe::test
