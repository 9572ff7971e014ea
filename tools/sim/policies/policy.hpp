#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cluster/types/model_units.hpp"
#include "engine/device/step_batch.hpp"
#include "tools/sim/fleet/profile.hpp"
#include "tools/sim/fleet/virtual_time.hpp"

namespace troupe::tools::sim {

/// What a policy can do to the replicas, and ask of them. Nothing here calls the policy back.
class fleet_port {
public:
  virtual ~fleet_port() = default;

  /// Each request gets one of these two in the end.
  virtual void send(std::size_t replica, engine::sequence_id id,
                    engine::sequence_request&& sequence) = 0;
  virtual void refuse(engine::sequence_id id) = 0;

  /// As of now. A policy keeps it for as long as its real counterpart would.
  [[nodiscard]] virtual engine::replica_load load(std::size_t replica) const = 0;
};

struct fleet_settings {
  profile hardware;
  cluster::latency_targets targets;
  std::uint32_t replicas = 1;
  std::uint32_t ingresses = 1;
  std::uint32_t seed = 0;
};

/// All that stands between clients and replicas.
class policy {
public:
  virtual ~policy() = default;

  /// Ids count up from 0.
  virtual void arrive(engine::sequence_id id, engine::sequence_request&& sequence,
                      time_point now) = 0;
  /// The replica has computed this batch, and its updates come next.
  virtual void watch(std::size_t /*replica*/, const engine::step_batch& /*batch*/) {}
  /// After each step, and when a full queue refuses a sequence.
  virtual void hear(std::size_t replica, std::vector<engine::sequence_update> updates,
                    time_point now) = 0;

  [[nodiscard]] virtual std::optional<time_point> next_wake() const { return std::nullopt; }
  virtual void wake(time_point /*now*/) {}
};

/// Both arguments outlive the policy.
using policy_maker = std::unique_ptr<policy>(fleet_port& fleet, const fleet_settings& settings);

} // namespace troupe::tools::sim
