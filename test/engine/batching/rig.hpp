#pragma once

#include <map>
#include <string>
#include <utility>

#include "engine/batching/scheduler.hpp"
#include "test/support/sequences.hpp"
#include "test/support/toy_executor.hpp"

namespace troupe::test {

/// A scheduler with a toy executor, and a record of all that went in and came out.
struct rig {
  /// Limits left at 0 are derived.
  explicit rig(const engine::scheduler_limits& chosen)
      : device(chosen.kv_blocks, chosen.step_tokens), scheduler(completed(chosen)) {}

  void submit(int id, engine::sequence_request request) {
    // This is what tells sequences apart in a batch.
    request.sampling.seed = static_cast<std::uint64_t>(id);
    requests[id] = request;
    outcomes[id] = {};
    if (const auto ended = scheduler.submit(engine::sequence_id(id), std::move(request))) {
      record(*ended);
    }
  }

  void cancel(int id) { scheduler.cancel(engine::sequence_id(id)); }

  /// Returns the step's segments as "first position+tokens", and then the sequences that it draws
  /// for: "100+1 0+63 -> 1".
  std::string step() {
    const auto& batch = scheduler.schedule();
    std::string line;
    for (const auto& segment : batch.segments) {
      line += std::to_string(segment.first_position) + "+";
      line += std::to_string(segment.tokens.size()) + " ";
      computed_tokens += segment.tokens.size();
    }
    line += "->";
    for (const auto& readout : batch.readouts) {
      line += readout.given ? "" : " " + std::to_string(readout.sampling->seed);
      scored_tokens += readout.given ? 1 : 0;
    }
    finish_step(batch);
    return line;
  }

  void finish_step(const engine::step_batch& batch) {
    for (const auto& update : scheduler.apply(device.run(batch))) {
      record(update);
    }
  }

  void drain() {
    while (!scheduler.idle()) {
      step();
    }
  }

  [[nodiscard]] bool answered_as_alone(int id) const {
    return outcomes.at(id).same_answer(toy_executor::expected(requests.at(id)));
  }

  toy_executor device;
  engine::scheduler scheduler;
  std::map<int, engine::sequence_request> requests;
  std::map<int, outcome> outcomes;
  std::size_t computed_tokens = 0;
  std::size_t scored_tokens = 0;

private:
  [[nodiscard]] engine::scheduler_limits completed(const engine::scheduler_limits& chosen) const {
    auto limits = engine::limits_for(device.facts(), chosen.step_tokens);
    limits.max_context = chosen.max_context > 0 ? chosen.max_context : limits.max_context;
    limits.max_running = chosen.max_running > 0 ? chosen.max_running : limits.max_running;
    limits.max_waiting = chosen.max_waiting > 0 ? chosen.max_waiting : limits.max_waiting;
    return limits;
  }

  void record(const engine::sequence_update& update) {
    outcomes.at(static_cast<int>(update.id)).add(update);
  }
};

} // namespace troupe::test
