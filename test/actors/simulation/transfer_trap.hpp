#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "test/support/simulated_process.hpp"

namespace troupe::test::simulation {

/// What the sender of a split prompt does between its stages.
enum class sender_work : std::uint8_t {
  /// It begins a step of other prompts, and has computed nothing of this one.
  queued,
  /// It begins a chunk of this prompt that is not the first.
  computing,
};

using transfer_moment = std::variant<engine::transfer_stage, sender_work>;

std::string_view name_of(transfer_moment moment);

struct transfer_ends {
  engine::kv_peer sender;
  engine::kv_peer receiver;
};

/// Watches the workers, and springs once: when a transfer of one request, for one purpose, reaches
/// one moment. It must outlive their turns.
class transfer_trap {
public:
  transfer_trap(worker_hooks& hooks, engine::transfer_purpose purpose, transfer_moment moment,
                std::function<void(const transfer_ends&)> spring);
  transfer_trap(const transfer_trap&) = delete;
  transfer_trap& operator=(const transfer_trap&) = delete;

  void aim(std::uint64_t request, std::vector<engine::token_id> prompt);

  [[nodiscard]] bool has_sprung() const { return has_sprung_; }
  /// The worker that got the request last.
  [[nodiscard]] const engine::kv_peer& host() const { return host_; }

private:
  void see_request(const simulated_process& worker, const engine::sequence_request& request);
  void see_step(const simulated_process& worker, const engine::step_batch& batch);
  void see_stage(const simulated_process& worker, engine::transfer_stage stage,
                 std::span<const engine::token_id> tokens);
  [[nodiscard]] bool is_of_prompt(std::span<const engine::token_id> tokens,
                                  std::size_t position) const;
  void reach(transfer_moment moment);

  engine::transfer_purpose purpose_;
  transfer_moment moment_;
  std::function<void(const transfer_ends&)> spring_;
  std::optional<std::uint64_t> request_;
  std::vector<engine::token_id> prompt_;
  engine::kv_peer host_;
  /// Present while the request has a source with the purpose.
  std::optional<engine::kv_peer> sender_;
  bool is_queued_ = false;
  bool has_sprung_ = false;
};

} // namespace troupe::test::simulation
