#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "tools/sim/policies/policy.hpp"

namespace troupe::tools::sim {

/// Sends each request to a replica as it arrives, and counts the open ones of each.
class instant_policy : public policy {
public:
  instant_policy(fleet_port& fleet, const fleet_settings& settings)
      : fleet_(fleet), open_requests_(settings.replicas), random_(settings.seed) {}

  void arrive(engine::sequence_id id, engine::sequence_request&& sequence, time_point now) final;
  void hear(std::size_t replica, std::vector<engine::sequence_update> updates,
            time_point now) override;

protected:
  virtual std::size_t choose(engine::sequence_id id, std::span<const engine::token_id> prompt,
                             time_point now) = 0;

  [[nodiscard]] const fleet_port& fleet() const { return fleet_; }
  [[nodiscard]] std::size_t replicas() const { return open_requests_.size(); }
  [[nodiscard]] std::span<const std::uint32_t> open_requests() const { return open_requests_; }
  /// The standard fixes this engine's output, but not that of its distributions.
  std::size_t draw_below(std::size_t limit) { return random_() % limit; }

  /// The replica of the lowest `rank(replica)`, and any among equals.
  template <class Rank>
  std::size_t lowest_by(Rank rank) {
    std::vector<std::size_t> equals{0};
    auto lowest = rank(0);
    for (std::size_t replica = 1; replica < replicas(); ++replica) {
      if (const auto own = rank(replica); own < lowest) {
        lowest = own;
        equals.assign({replica});
      } else if (own == lowest) {
        equals.push_back(replica);
      }
    }
    return equals[draw_below(equals.size())];
  }

private:
  fleet_port& fleet_;
  std::vector<std::uint32_t> open_requests_;
  std::mt19937_64 random_;
};

} // namespace troupe::tools::sim
