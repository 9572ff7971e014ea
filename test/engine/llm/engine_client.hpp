#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "engine/llm/llm_engine.hpp"
#include "engine/types/invariant.hpp"
#include "test/support/sequences.hpp"
#include "test/support/simulated_mover.hpp"

namespace troupe::test {

/// An engine, with its reports added up so that a test can wait for them.
class engine_client {
public:
  explicit engine_client(std::unique_ptr<engine::executor> device,
                         std::optional<engine::calibration_site> calibration = {})
      : engine_(
            std::move(device), lone_mover,
            [this](const engine::engine_report& report) { take(report); }, {},
            std::move(calibration)) {}

  engine::sequence_id submit(engine::sequence_request request) {
    const std::scoped_lock lock(mutex_);
    return submit_locked(std::move(request));
  }

  void cancel(engine::sequence_id id) { engine_.cancel(id); }

  outcome await_end(engine::sequence_id id) {
    const auto lock = await([&] { return outcomes_[id].end.has_value(); });
    return outcomes_[id];
  }

  outcome run(engine::sequence_request request) { return await_end(submit(std::move(request))); }

  /// All are queued by the engine's second step, since its first report has to wait for them.
  std::vector<outcome> run_together(const std::vector<engine::sequence_request>& requests) {
    std::vector<engine::sequence_id> ids;
    ids.reserve(requests.size());
    {
      const std::scoped_lock lock(mutex_);
      for (const auto& request : requests) {
        ids.push_back(submit_locked(request));
      }
    }
    std::vector<outcome> results;
    results.reserve(ids.size());
    for (const auto id : ids) {
      results.push_back(await_end(id));
    }
    return results;
  }

  template <class Condition>
  engine::replica_load await_load(Condition condition) {
    const auto lock = await([&] { return condition(load_); });
    return load_;
  }

  engine::replica_load load() {
    const std::scoped_lock lock(mutex_);
    return load_;
  }

  /// The first that it has reported.
  engine::step_costs await_costs() {
    const auto lock = await([&] { return !costs_.empty(); });
    return costs_.front();
  }

  /// In all steps so far, by the wall clock.
  double busy_seconds() {
    const std::scoped_lock lock(mutex_);
    return static_cast<double>(busy_microseconds_) / 1e6;
  }

  [[nodiscard]] engine::engine_pulse pulse() const { return engine_.pulse(); }

  outcome so_far(engine::sequence_id id) {
    const std::scoped_lock lock(mutex_);
    return outcomes_[id];
  }

private:
  static std::unique_ptr<engine::block_mover> lone_mover(engine::pool_memory pool,
                                                         engine::block_mover::listener on_event) {
    return std::make_unique<simulated_mover>(std::make_shared<simulated_fabric>(), pool,
                                             std::move(on_event), nullptr);
  }

  engine::sequence_id submit_locked(engine::sequence_request request) {
    const engine::sequence_id id{next_id_++};
    engine_.submit(id, std::move(request));
    return id;
  }

  template <class Condition>
  std::unique_lock<std::mutex> await(Condition condition) {
    std::unique_lock lock(mutex_);
    invariant(changed_.wait_for(lock, std::chrono::minutes(5), condition), "the engine reports");
    return lock;
  }

  void take(const engine::engine_report& report) {
    const std::scoped_lock lock(mutex_);
    for (const auto& update : report.updates) {
      outcomes_[update.id].add(update);
    }
    load_ = report.load;
    if (report.costs) {
      costs_.push_back(*report.costs);
    }
    busy_microseconds_ += report.step ? report.step->microseconds : 0;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<engine::sequence_id, outcome> outcomes_;
  engine::replica_load load_;
  std::vector<engine::step_costs> costs_;
  std::uint64_t busy_microseconds_ = 0;
  std::uint64_t next_id_ = 0;
  engine::llm_engine engine_;
};

} // namespace troupe::test
