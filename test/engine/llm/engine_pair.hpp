#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "engine/llm/engine_core.hpp"
#include "test/support/simulated_mover.hpp"
#include "test/support/toy_executor.hpp"

namespace troupe::test {

/// Two engine cores with toy models, and the letters between them, in virtual time.
class engine_pair {
public:
  using duration = std::chrono::microseconds;

  static constexpr std::uint32_t step_tokens = 128;
  static constexpr std::chrono::milliseconds step_time{20};
  static constexpr std::chrono::milliseconds letter_time{1};

  class side {
  public:
    side(engine_pair& world, std::string name, std::uint32_t kv_blocks, std::string weights_id)
        : world_(world),
          name_{"node", std::move(name)},
          device_(kv_blocks, step_tokens),
          mover_(
              world.fabric_, device_.pool(),
              [this](engine::mover_event event) { core_.take(std::move(event), world_.now); },
              std::bind_front(&side::later, this)),
          core_({facts_with(std::move(weights_id)), step_tokens, std::mt19937_64(kv_blocks),
                 [this](engine::transfer_stage stage, auto /*tokens*/) { on_stage(stage); }},
                mover_) {}

    engine::sequence_id submit(engine::sequence_request request) {
      const engine::sequence_id id{next_id_++};
      take(engine::submit_order{id, std::move(request)});
      return id;
    }

    void take(const engine::engine_input& input) {
      later({}, [this, input] { core_.take(input, world_.now); });
    }

    /// What was due meanwhile happens when it thaws.
    void freeze() { is_frozen_ = true; }

    void thaw() {
      is_frozen_ = false;
      later({}, [] {});
      for (auto& job : std::exchange(backlog_, {})) {
        later({}, std::move(job));
      }
    }

    [[nodiscard]] engine::kv_source as_source(engine::transfer_purpose purpose) const {
      return {name_, purpose};
    }

    std::function<void(engine::transfer_stage)> on_stage = [](engine::transfer_stage /*stage*/) {};
    std::map<engine::sequence_id, outcome> outcomes;
    std::map<engine::sequence_id, engine::fetch_result> fetched;
    engine::replica_load load;
    engine::kv_status kv;
    std::size_t computed_tokens = 0;

  private:
    [[nodiscard]] engine::replica_facts facts_with(std::string weights_id) const {
      engine::replica_facts facts = device_.facts();
      facts.weights_id = std::move(weights_id);
      return facts;
    }

    void later(duration delay, std::function<void()> job) {
      world_.jobs_.emplace(world_.now + delay, [this, job = std::move(job)] {
        if (is_frozen_) {
          backlog_.push_back(job);
          return;
        }
        job();
        settle();
      });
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
          core_.tick(world_.now);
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
      later(step_time, [this, batch] {
        is_stepping_ = false;
        computed_tokens += core_.pulse(false).step.tokens;
        core_.end_step(device_.run(*batch), {});
      });
    }

    void report() {
      const auto news = is_frozen_ ? std::nullopt : core_.take_report(world_.now);
      if (!news) {
        return;
      }
      for (const engine::sequence_update& update : news->updates) {
        if (update.fetched) {
          invariant(!outcomes.contains(update.id), "news of a fetch comes first");
          fetched[update.id] = *update.fetched;
        }
        outcomes[update.id].add(update);
      }
      load = news->load;
      kv = news->kv.value_or(kv);
      side& other = this == &world_.sender ? world_.receiver : world_.sender;
      for (const engine::addressed_letter& mail : news->letters) {
        other.later(letter_time, [this, &other, letter = mail.letter] {
          other.core_.take(engine::addressed_letter{name_, letter}, world_.now);
        });
      }
    }

    engine_pair& world_;
    engine::kv_peer name_;
    toy_executor device_;
    simulated_mover mover_;
    engine::engine_core core_;
    std::vector<std::function<void()>> backlog_;
    std::uint64_t next_id_ = 0;
    bool is_frozen_ = false;
    bool is_stepping_ = false;
    bool is_tick_due_ = false;
  };

  explicit engine_pair(std::uint32_t kv_blocks = 32, std::string receiver_weights = "same")
      : sender(*this, "sender", kv_blocks, "same"),
        receiver(*this, "receiver", kv_blocks + 1, std::move(receiver_weights)) {}

  /// Returns whether the condition came to hold within `limit`.
  bool run_until(const std::function<bool()>& condition,
                 duration limit = std::chrono::seconds(60)) {
    const engine::transfer_time end = now + limit;
    while (!condition() && !jobs_.empty() && jobs_.begin()->first <= end) {
      const auto job = jobs_.extract(jobs_.begin());
      now = job.key();
      job.mapped()();
    }
    return condition();
  }

  void run_for(duration time) {
    const engine::transfer_time end = now + time;
    run_until([] { return false; }, time);
    now = end;
  }

  const outcome& finish(side& engine, engine::sequence_id id) {
    invariant(run_until([&] { return engine.outcomes.contains(id) && engine.outcomes[id].end; }),
              "a sequence ends");
    return engine.outcomes[id];
  }

  [[nodiscard]] bool holds_nothing() const {
    return sender.load.kv_blocks_held + sender.load.transfers + sender.load.running == 0 &&
           receiver.load.kv_blocks_held + receiver.load.transfers + receiver.load.running == 0;
  }

private:
  std::shared_ptr<simulated_fabric> fabric_ = std::make_shared<simulated_fabric>();
  std::multimap<engine::transfer_time, std::function<void()>> jobs_;

public:
  engine::transfer_time now;
  side sender;
  side receiver;
};

} // namespace troupe::test
