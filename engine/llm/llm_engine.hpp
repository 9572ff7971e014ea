#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/device/executor.hpp"
#include "engine/types/pulse.hpp"
#include "engine/types/replica.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// Loads a replica's model on the best device at hand. Throws `model_error`.
std::unique_ptr<executor> load_executor(const replica_spec& spec);

/// What a step, a refusal or a cancellation changed.
struct engine_report {
  std::vector<sequence_update> updates;
  replica_load load;
  /// Present after a step.
  std::optional<step_timing> step;
};

/// Tokens in, tokens out: batches sequences continuously on a thread of its own, which sleeps while
/// there are none. Any thread may call it, and no call waits for a step.
class llm_engine {
public:
  /// Called on the engine's thread between steps, so it must be quick.
  using listener = std::function<void(engine_report)>;

  llm_engine(std::unique_ptr<executor> device, listener on_report);
  llm_engine(const llm_engine&) = delete;
  llm_engine& operator=(const llm_engine&) = delete;
  /// Waits for the current step and drops all sequences.
  ~llm_engine();

  [[nodiscard]] const replica_facts& facts() const;

  /// Exactly one update with an `end` follows, unless the sequence is cancelled first.
  void submit(sequence_id id, sequence_request request);

  /// Takes effect before the next step. An unknown or finished id is ignored.
  void cancel(sequence_id id);

  /// See `scheduler::probe`. One update follows, with a token and an `end`.
  void probe(sequence_id id);

  /// Answers even while a step is stuck.
  [[nodiscard]] engine_pulse pulse() const;

private:
  class loop;
  std::unique_ptr<loop> loop_;
};

} // namespace troupe::engine
