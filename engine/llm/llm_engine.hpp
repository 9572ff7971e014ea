#pragma once

#include <memory>
#include <optional>

#include "engine/calibration/cost_file.hpp"
#include "engine/device/executor.hpp"
#include "engine/exchange/transfer_terms.hpp"
#include "engine/ports/block_mover.hpp"
#include "engine/ports/replica_engine.hpp"

namespace troupe::engine {

/// Loads a whole model on the CPU. Throws `model_error`.
std::unique_ptr<executor> load_executor(const replica_spec& spec);

/// Its folder is the one with the packed weights.
calibration_site calibration_site_for(const replica_spec& spec);

/// Tokens in, tokens out: batches sequences continuously on a thread of its own, and sees to
/// transfers on another. Both sleep while there is nothing to do. Any thread may call it, and no
/// call waits for a step.
class llm_engine final : public replica_engine {
public:
  /// Called on those threads, one call at a time. It holds up both, so it must be quick.
  using listener = report_listener;

  /// With a `calibration` it reports its step costs. Unless they are stored there, it measures them
  /// in pauses, from the first after a step. One that `speculates` begins to once it has them.
  llm_engine(std::unique_ptr<executor> device, const mover_factory& make_mover, listener on_report,
             stage_listener on_stage = {}, std::optional<calibration_site> calibration = {},
             bool speculates = false);
  llm_engine(const llm_engine&) = delete;
  llm_engine& operator=(const llm_engine&) = delete;
  /// Waits for the current step and drops all sequences.
  ~llm_engine() override;

  [[nodiscard]] const replica_facts& facts() const override;

  /// Exactly one update with an `end` follows, unless the sequence is cancelled first.
  void submit(sequence_id id, sequence_request request) override;

  /// Takes effect before the next step. An unknown or finished id is ignored.
  void cancel(sequence_id id) override;

  /// See `scheduler::probe`. One update follows, with a token and an `end`.
  void probe(sequence_id id) override;

  /// Takes a letter that a peer's engine has reported.
  void deliver(addressed_letter mail) override;

  /// Ends the transfers and the links with that peer.
  void lose(kv_peer peer) override;

  /// Answers even while a step is stuck.
  [[nodiscard]] engine_pulse pulse() const override;

private:
  class loop;
  std::unique_ptr<loop> loop_;
};

} // namespace troupe::engine
