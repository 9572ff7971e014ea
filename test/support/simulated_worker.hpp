#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "actors/framework/spawn.hpp"
#include "actors/node_agent/worker_launcher.hpp"
#include "engine/batching/step_size.hpp"
#include "engine/llm/engine_core.hpp"
#include "engine/llm/faults.hpp"
#include "test/support/simulated_mover.hpp"
#include "test/support/toy_executor.hpp"
#include "transport/wire/worker_messages.hpp"

// A worker for virtual time: the real engine core and the toy model in an actor of the node's own
// system. It obeys TROUPE_WORKER_FAULTS in its endpoint's `env`. For one thread only.

namespace troupe::test {

struct simulated_job {
  std::function<void()> run;
};

} // namespace troupe::test

TROUPE_LOCAL_MESSAGE(troupe::test::simulated_job)

namespace troupe::test {

/// What a test can do to a simulated worker from outside.
struct simulated_process {
  actors::launch_request request;
  std::shared_ptr<simulated_fabric> fabric;
  caf::actor_addr actor;
  /// It drops all messages from then on.
  bool is_frozen = false;
  bool has_exited = false;

  void exit(transport::process_end end) {
    if (!std::exchange(has_exited, true)) {
      if (const auto running = caf::actor_cast<caf::actor>(actor)) {
        caf::anon_send_exit(running, caf::exit_reason::kill);
      }
      std::exchange(request, {}).on_exit(std::move(end));
    }
  }

  void kill() { exit({"was killed by SIGKILL", false}); }
};

class simulated_worker {
public:
  using handle_type = actors::frame_receiver::extend_with<actors::accepts<simulated_job>>;

  static constexpr std::uint32_t kv_blocks = 64;
  static constexpr std::uint32_t step_tokens = 128;
  static constexpr std::chrono::milliseconds step_time{15};

  simulated_worker(handle_type::pointer self, std::shared_ptr<simulated_process> process)
      : self_(self),
        process_(std::move(process)),
        link_(process_->request.link),
        mover_(
            process_->fabric, device_.pool(),
            [this](engine::mover_event event) { core_.take(std::move(event), now()); },
            std::bind_front(&simulated_worker::later, this)),
        core_({device_.facts(), step_tokens, std::mt19937_64(process_->fabric->addresses)},
              mover_) {
    if (process_->has_exited) {
      return;
    }
    faults_ = engine::parse_fault_plan(process_->request.env["TROUPE_WORKER_FAULTS"],
                                       to_string(process_->request.replica));
    write(transport::wire::hello{});
  }

  void handle(const transport::wire::frame& bytes) {
    if (is_running()) {
      std::visit([this](auto&& body) { receive(std::forward<decltype(body)>(body)); },
                 transport::wire::decode_to_worker(bytes).value());
      settle();
    }
  }

  void handle(const simulated_job& job) {
    if (is_running()) {
      job.run();
      settle();
    }
  }

private:
  [[nodiscard]] bool is_running() const { return !process_->is_frozen && !process_->has_exited; }
  [[nodiscard]] engine::transfer_time now() const { return self_->clock().now(); }

  void later(std::chrono::microseconds delay, std::function<void()> job) {
    self_->delayed_send(self_, delay, simulated_job{std::move(job)});
  }

  void receive(const transport::wire::load_model& /*message*/) {
    engine::replica_facts facts = device_.facts();
    facts.threads = 1;
    write(transport::wire::model_loaded{facts});
  }

  void receive(transport::wire::submit_sequences message) {
    for (auto& [id, request] : message.sequences) {
      if (!faults_.stalls(request)) {
        core_.take(engine::submit_order{id, std::move(request)}, now());
      }
    }
  }

  void receive(const transport::wire::cancel_sequences& message) {
    for (const engine::sequence_id id : message.ids) {
      core_.take(engine::cancel_order{id}, now());
    }
  }

  void receive(transport::wire::submit_probe message) {
    core_.take(engine::probe_order{message.id}, now());
  }

  void receive(transport::wire::deliver_letter message) {
    core_.take(std::move(message.mail), now());
  }

  void receive(transport::wire::lose_peer message) {
    core_.take(engine::peer_loss{std::move(message.peer)}, now());
  }

  void receive(transport::wire::take_pulse /*message*/) {
    write(transport::wire::pulse_report{core_.pulse(!is_stepping_)});
  }

  void settle() {
    report();
    if (!is_stepping_) {
      begin_step();
      report();
    }
    if (core_.needs_ticks() && !std::exchange(is_tick_due_, true)) {
      later(engine::lease_renewal, [this] {
        is_tick_due_ = false;
        core_.tick(now());
      });
    }
  }

  void begin_step() {
    const engine::step_batch* batch = core_.begin_step();
    if (batch == nullptr) {
      device_.discard(core_.take_discardable());
      return;
    }
    is_stepping_ = true;
    const engine::step_size size = engine::size_of(*batch);
    const std::chrono::microseconds time =
        step_time + faults_.slow_step + (faults_.slow_token * size.tokens);
    const auto meets = [&](std::optional<engine::token_id> token) {
      return std::ranges::any_of(batch->readouts, [&](const engine::readout& row) {
        return std::ranges::count(row.history.first(row.prompt_tokens), token) > 0;
      });
    };
    if (meets(faults_.crash_on)) {
      process_->exit({"was killed by SIGABRT", true});
    } else if (!meets(faults_.hang_on) && !meets(faults_.spin_on)) {
      later(time, [this, batch, size, time] {
        is_stepping_ = false;
        core_.end_step(device_.run(*batch), {size, static_cast<std::uint64_t>(time.count())});
      });
    }
  }

  void report() {
    if (auto news = is_running() ? core_.take_report(now()) : std::nullopt) {
      write(*news);
    }
  }

  void write(const transport::wire::from_worker& message) {
    self_->send(link_, transport::wire::encode(message));
  }

  handle_type::pointer self_;
  std::shared_ptr<simulated_process> process_;
  actors::frame_receiver link_;
  engine::fault_plan faults_;
  toy_executor device_{kv_blocks, step_tokens};
  simulated_mover mover_;
  engine::engine_core core_;
  bool is_stepping_ = false;
  bool is_tick_due_ = false;
};

/// Launches simulated workers, and must outlive them. A worker's pid is its place in `processes`.
struct simulated_machine {
  std::vector<std::shared_ptr<simulated_process>> processes;
  std::shared_ptr<simulated_fabric> fabric = std::make_shared<simulated_fabric>();

  actors::worker_launcher launcher() {
    return [this](actors::launch_request request) {
      caf::actor_system& system = request.link.home_system();
      const auto process = std::make_shared<simulated_process>(std::move(request), fabric);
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
