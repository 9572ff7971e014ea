#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/device/executor.hpp"
#include "engine/exchange/transfer_terms.hpp"

namespace troupe::engine {

/// Faults that a worker plays on purpose, so that recovery can be tested on real processes. Each
/// token sets its fault off when a prompt holds it.
struct fault_plan {
  std::optional<token_id> crash_on;
  /// The step sleeps forever.
  std::optional<token_id> hang_on;
  /// The step computes forever.
  std::optional<token_id> spin_on;
  /// The sequence is lost, while all others go on.
  std::optional<token_id> stall_on;
  std::chrono::milliseconds slow_step{};
  std::chrono::milliseconds slow_token{};
  /// The process suspends itself when a transfer reaches that stage.
  std::map<transfer_stage, token_id> stop_on;

  [[nodiscard]] bool stops_at(transfer_stage stage, std::span<const token_id> tokens) const;
  [[nodiscard]] bool slows() const { return (slow_step + slow_token).count() > 0; }
  [[nodiscard]] bool stalls(const sequence_request& request) const;

  bool operator==(const fault_plan&) const = default;
};

/// Reads settings such as `crash_on=17,only=chat-1`. The plan is empty if `only` names another
/// replica. Throws `std::invalid_argument`.
fault_plan parse_fault_plan(std::string_view text, std::string_view replica);

/// Plays the faults of steps on `device`.
std::unique_ptr<executor> with_faults(std::unique_ptr<executor> device, const fault_plan& plan);

/// Plays the faults of transfers.
stage_listener transfer_faults(const fault_plan& plan);

} // namespace troupe::engine
