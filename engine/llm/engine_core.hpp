#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "engine/exchange/inbound_transfers.hpp"
#include "engine/exchange/outbound_transfers.hpp"
#include "engine/types/engine_report.hpp"

namespace troupe::engine {

struct submit_order {
  sequence_id id{};
  sequence_request request;
};

struct cancel_order {
  sequence_id id{};
};

struct probe_order {
  sequence_id id{};
};

/// The peer's worker has ended, or letters to or from it have been lost.
struct peer_loss {
  kv_peer peer;
};

using engine_input =
    std::variant<submit_order, cancel_order, probe_order, addressed_letter, peer_loss, mover_event>;

struct core_settings {
  replica_facts facts;
  std::uint32_t step_tokens = 0;
  /// For transfer tokens, which nobody must be able to guess.
  std::function<std::uint64_t()> random;
  stage_listener on_stage;
  /// See `scheduler::start_guessing`. It waits for measured costs.
  bool speculates = false;
};

/// All of an engine's decisions: its scheduler and its transfers. It knows no tensor, clock or
/// thread. Follow each call, or run of calls, with `take_report`. Inputs and ticks may come while a
/// step is under way, so no transfer waits for one.
class engine_core {
public:
  /// `mover` must outlive it, and its events must come to `take`.
  engine_core(core_settings settings, block_mover& mover);

  void take(engine_input input, transfer_time now);

  /// Call it at least every `lease_renewal` while `needs_ticks`.
  void tick(transfer_time now);
  [[nodiscard]] bool needs_ticks() const;

  /// Null if nothing can be computed until the next input or tick. Valid until `end_step`.
  [[nodiscard]] const step_batch* begin_step();
  void end_step(std::vector<scored_token> results, const step_timing& timing);

  /// See `scheduler::interruptible_until`. Any input may change it.
  [[nodiscard]] double interruptible_until() const { return scheduler_.interruptible_until(); }
  /// In place of `end_step`, for one that was given up.
  void abandon_step();

  /// They go out with the next report.
  void set_costs(const step_costs& costs);

  /// Absent if there is no news.
  [[nodiscard]] std::optional<engine_report> take_report(transfer_time now);

  /// `is_idle` is whether nothing is waiting for `begin_step`.
  [[nodiscard]] engine_pulse pulse(bool is_idle) const;

  /// See `block_pool::take_discardable`. Discard them before the next input, which may have a peer
  /// write to them.
  [[nodiscard]] std::vector<block_id> take_discardable();

private:
  void on(submit_order order, transfer_time now);
  void on(cancel_order order, transfer_time now);
  void on(probe_order order, transfer_time now);
  void on(const addressed_letter& mail, transfer_time now);
  void on(const peer_loss& loss, transfer_time now);
  void on(const mover_event& event, transfer_time now);
  void gather(std::vector<sequence_update> updates);
  [[nodiscard]] std::size_t transfers() const { return inbound_.size() + outbound_.size(); }

  bool speculates_;
  scheduler_limits limits_;
  scheduler scheduler_;
  transfer_terms terms_;
  inbound_transfers inbound_{terms_};
  outbound_transfers outbound_{terms_};

  /// Empty between steps.
  step_size step_;
  bool is_step_held_up_ = false;
  std::vector<sequence_id> excused_;
  engine_report report_;
  replica_load reported_load_;
  kv_status reported_kv_;
  bool has_cancelled_ = false;
  bool has_ticked_ = false;
  transfer_time next_tick_;
};

} // namespace troupe::engine
