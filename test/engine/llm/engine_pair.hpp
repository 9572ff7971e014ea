#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "test/support/simulated_engine.hpp"

namespace troupe::test {

/// Two engine cores with toy models, and the letters between them, in virtual time.
class engine_pair {
public:
  using duration = std::chrono::nanoseconds;

  static constexpr std::uint32_t step_tokens = simulated_engine::step_tokens;
  static constexpr std::chrono::milliseconds step_time{20};
  static constexpr std::chrono::milliseconds letter_time{1};

  class side {
  public:
    side(engine_pair& world, std::string name, std::uint32_t kv_blocks, std::string weights_id)
        : world_(world),
          name_{"node", std::move(name)},
          engine_(
              {.fabric = world.fabric_,
               .kv_blocks = kv_blocks,
               .weights_id = std::move(weights_id),
               .now = [&world] { return world.now; },
               .later = std::bind_front(&side::later, this),
               .is_running = [this] { return !is_frozen_; },
               .on_step = [](const engine::step_batch& /*batch*/) { return step_time; },
               .on_step_end = [this](engine::step_size size) { computed_tokens += size.tokens; },
               .on_stage = [this](engine::transfer_stage stage,
                                  auto /*tokens*/) { on_stage(stage); },
               .on_report = std::bind_front(&side::read, this)}) {}

    engine::sequence_id submit(engine::sequence_request request) {
      const engine::sequence_id id{next_id_++};
      take(engine::submit_order{id, std::move(request)});
      return id;
    }

    void take(const engine::engine_input& input, duration delay = {}) {
      later(delay, [this, input] { engine_.take(input); });
    }

    /// What was due meanwhile happens when it thaws.
    void freeze() { is_frozen_ = true; }

    void thaw() {
      is_frozen_ = false;
      later({}, [] {});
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
    void later(duration delay, std::function<void()> job) {
      world_.jobs_.emplace(world_.now + delay, [this, job = std::move(job)] { engine_.run(job); });
    }

    void read(const engine::engine_report& news) {
      for (const engine::sequence_update& update : news.updates) {
        if (update.fetched) {
          invariant(!outcomes.contains(update.id), "news of a fetch comes first");
          fetched[update.id] = *update.fetched;
        }
        outcomes[update.id].add(update);
      }
      load = news.load;
      kv = news.kv.value_or(kv);
      side& other = this == &world_.sender ? world_.receiver : world_.sender;
      for (const engine::addressed_letter& mail : news.letters) {
        other.take(engine::addressed_letter{name_, mail.letter}, letter_time);
      }
    }

    engine_pair& world_;
    engine::kv_peer name_;
    simulated_engine engine_;
    std::uint64_t next_id_ = 0;
    bool is_frozen_ = false;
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
