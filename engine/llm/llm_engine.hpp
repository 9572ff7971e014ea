#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "engine/calibration/cost_file.hpp"
#include "engine/device/executor.hpp"
#include "engine/exchange/transfer_terms.hpp"
#include "engine/ports/block_mover.hpp"
#include "engine/types/engine_report.hpp"

namespace troupe::engine {

/// Loads a replica's model on the best device at hand. Throws `model_error`.
std::unique_ptr<executor> load_executor(const replica_spec& spec);

/// For that device. Its folder is the one with the packed weights.
calibration_site calibration_site_for(const replica_spec& spec);

/// Tokens in, tokens out: batches sequences continuously on a thread of its own, and sees to
/// transfers on another. Both sleep while there is nothing to do. Any thread may call it, and no
/// call waits for a step.
class llm_engine {
public:
  /// Called on those threads, one call at a time. It holds up both, so it must be quick.
  using listener = std::function<void(engine_report)>;

  /// With a `calibration` it reports its step costs. Unless they are stored there, it measures them
  /// in pauses, from the first after a step.
  llm_engine(std::unique_ptr<executor> device, const mover_factory& make_mover, listener on_report,
             stage_listener on_stage = {}, std::optional<calibration_site> calibration = {});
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

  /// Takes a letter that a peer's engine has reported.
  void deliver(addressed_letter mail);

  /// Ends the transfers and the links with that peer.
  void lose(kv_peer peer);

  /// Answers even while a step is stuck.
  [[nodiscard]] engine_pulse pulse() const;

private:
  class loop;
  std::unique_ptr<loop> loop_;
};

} // namespace troupe::engine
