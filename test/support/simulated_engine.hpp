#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>

#include "engine/batching/step_size.hpp"
#include "engine/llm/engine_core.hpp"
#include "test/support/simulated_mover.hpp"
#include "test/support/toy_executor.hpp"

namespace troupe::test {

/// What `llm_engine` is to real time: the loop around an engine core, here with the toy model and a
/// simulated mover. For one thread only.
class simulated_engine {
public:
  using job = std::function<void()>;

  static constexpr std::uint32_t step_tokens = 128;

  struct settings {
    std::shared_ptr<simulated_fabric> fabric;
    std::uint32_t kv_blocks = 0;
    std::string weights_id;
    std::function<engine::transfer_time()> now;
    /// Hands a job to `run` after a delay.
    simulated_mover::timer later;
    /// False while its process is frozen or dead, which any of the listeners may bring about.
    std::function<bool()> is_running;
    /// Returns how long the step takes. Absent: for ever.
    std::function<std::optional<std::chrono::microseconds>(const engine::step_batch&)> on_step;
    std::function<void(const engine::step_size&)> on_step_end = [](const auto& /*size*/) {};
    engine::stage_listener on_stage;
    std::function<void(const engine::engine_report&)> on_report;
  };

  explicit simulated_engine(settings given)
      : settings_(std::move(given)),
        device_(settings_.kv_blocks, step_tokens),
        mover_(
            settings_.fabric, device_.pool(),
            [this](engine::mover_event event) { take(std::move(event)); }, settings_.later),
        core_({facts(), step_tokens, std::mt19937_64(settings_.fabric->addresses),
               settings_.on_stage},
              mover_) {}

  /// Jobs wait while the process is frozen, and the first after it has thawed sets them off.
  void run(job work) {
    backlog_.push_back(std::move(work));
    while (settings_.is_running() && !backlog_.empty()) {
      const job next = std::move(backlog_.front());
      backlog_.pop_front();
      next();
      settle();
    }
  }

  /// Only within a job.
  void take(engine::engine_input input) { core_.take(std::move(input), settings_.now()); }
  void set_costs(const engine::step_costs& costs) { core_.set_costs(costs); }

  [[nodiscard]] engine::engine_pulse pulse() const { return core_.pulse(!is_stepping_); }

  [[nodiscard]] engine::replica_facts facts() const {
    engine::replica_facts facts = device_.facts();
    facts.weights_id = settings_.weights_id;
    return facts;
  }

private:
  void settle() {
    report();
    if (settings_.is_running() && !is_stepping_) {
      begin_step();
      report();
    }
    if (core_.needs_ticks() && !std::exchange(is_tick_due_, true)) {
      settings_.later(engine::lease_renewal, [this] {
        is_tick_due_ = false;
        core_.tick(settings_.now());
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
    if (const std::optional<std::chrono::microseconds> time = settings_.on_step(*batch)) {
      const engine::step_timing timing{engine::size_of(*batch),
                                       static_cast<std::uint64_t>(time->count())};
      settings_.later(*time, [this, batch, timing] {
        is_stepping_ = false;
        settings_.on_step_end(timing.size);
        core_.end_step(device_.run(*batch), timing);
      });
    }
  }

  void report() {
    auto news = settings_.is_running() ? core_.take_report(settings_.now()) : std::nullopt;
    if (!news) {
      return;
    }
    if (settings_.is_running()) {
      settings_.on_report(*news);
    } else {
      // It was struck at a stage that `take_report` reached, whose letter must not leave yet.
      backlog_.emplace_front([this, held = std::move(*news)] { settings_.on_report(held); });
    }
  }

  settings settings_;
  toy_executor device_;
  simulated_mover mover_;
  engine::engine_core core_;
  std::deque<job> backlog_;
  bool is_stepping_ = false;
  bool is_tick_due_ = false;
};

} // namespace troupe::test
