#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "actors/framework/spawn.hpp"
#include "actors/node_agent/worker_launcher.hpp"
#include "engine/batching/scheduler.hpp"
#include "engine/batching/step_size.hpp"
#include "engine/llm/faults.hpp"
#include "test/support/toy_executor.hpp"
#include "transport/wire/worker_messages.hpp"

// A worker for virtual time: the real scheduler and the toy model in an actor of the node's own
// system. It obeys TROUPE_WORKER_FAULTS in its endpoint's `env`. For one thread only.

namespace troupe::test {

struct simulated_step_ends {};

} // namespace troupe::test

TROUPE_LOCAL_MESSAGE(troupe::test::simulated_step_ends)

namespace troupe::test {

/// What a test can do to a simulated worker from outside.
struct simulated_process {
  actors::launch_request request;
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
  using handle_type = actors::frame_receiver::extend_with<actors::accepts<simulated_step_ends>>;

  static constexpr std::uint32_t kv_blocks = 64;
  static constexpr std::uint32_t step_tokens = 128;
  static constexpr std::chrono::milliseconds step_time{15};

  simulated_worker(handle_type::pointer self, std::shared_ptr<simulated_process> process)
      : self_(self), process_(std::move(process)), link_(process_->request.link) {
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
      begin_step();
    }
  }

  void handle(simulated_step_ends /*tick*/) {
    if (is_running()) {
      auto updates = scheduler_.apply(std::exchange(results_, {}));
      write(transport::wire::step_report{std::move(updates), scheduler_.load(),
                                         std::exchange(step_, std::nullopt)});
      begin_step();
    }
  }

private:
  [[nodiscard]] bool is_running() const { return !process_->is_frozen && !process_->has_exited; }

  void receive(const transport::wire::load_model& /*message*/) {
    engine::replica_facts facts = device_.facts();
    facts.threads = 1;
    write(transport::wire::model_loaded{facts});
  }

  void receive(transport::wire::submit_sequences message) {
    for (auto& [id, request] : message.sequences) {
      if (faults_.stalls(request)) {
        continue;
      }
      if (auto ended = scheduler_.submit(id, std::move(request))) {
        write(transport::wire::step_report{{std::move(*ended)}, scheduler_.load()});
      }
    }
  }

  void receive(const transport::wire::cancel_sequences& message) {
    for (const engine::sequence_id id : message.ids) {
      scheduler_.cancel(id);
    }
    if (!step_) {
      write(transport::wire::step_report{{}, scheduler_.load()});
    }
  }

  void receive(transport::wire::submit_probe message) { scheduler_.probe(message.id); }

  void receive(transport::wire::take_pulse /*message*/) {
    write(transport::wire::pulse_report{
        {!step_, step_.value_or(engine::step_timing{}).size, step_tokens / 2}});
  }

  void begin_step() {
    if (step_ || scheduler_.idle()) {
      return;
    }
    const engine::step_batch& batch = scheduler_.schedule();
    const engine::step_size size = engine::size_of(batch);
    const std::chrono::microseconds time =
        step_time + faults_.slow_step + (faults_.slow_token * size.tokens);
    step_ = {size, static_cast<std::uint64_t>(time.count())};
    const auto meets = [&](std::optional<engine::token_id> token) {
      return std::ranges::any_of(batch.readouts, [&](const engine::readout& row) {
        return std::ranges::count(row.history.first(row.prompt_tokens), token) > 0;
      });
    };
    if (meets(faults_.crash_on)) {
      process_->exit({"was killed by SIGABRT", true});
    } else if (!meets(faults_.hang_on) && !meets(faults_.spin_on)) {
      results_ = device_.run(batch);
      self_->delayed_send(self_, time, simulated_step_ends{});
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
  engine::scheduler scheduler_{engine::limits_for(device_.facts(), step_tokens)};
  /// Of the step under way.
  std::optional<engine::step_timing> step_;
  std::vector<engine::scored_token> results_;
};

/// Launches simulated workers, and must outlive them. A worker's pid is its place in `processes`.
struct simulated_machine {
  std::vector<std::shared_ptr<simulated_process>> processes;

  actors::worker_launcher launcher() {
    return [this](actors::launch_request request) {
      caf::actor_system& system = request.link.home_system();
      const auto process = std::make_shared<simulated_process>(std::move(request));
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
