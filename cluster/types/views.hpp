#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/types/ids.hpp"
#include "engine/types/model_source.hpp"
#include "engine/types/replica.hpp"

namespace troupe::cluster {

/// What an ingress needs to serve an endpoint.
struct endpoint_view {
  std::string name;
  /// The model as the user typed it. Requests may use it in place of the name.
  std::string alias;
  engine::model_source source;
  /// Absent: the model's own limit.
  std::optional<std::uint32_t> max_context;
};

enum class replica_role : std::uint8_t { both };

enum class replica_state : std::uint8_t {
  /// No node has room for it.
  pending,
  starting,
  ready,
  /// Finishes what it has and takes nothing new.
  draining,
  /// Its worker has ended, and the next one starts after a pause.
  failed,
};

std::string_view to_string(replica_role role);
std::string_view to_string(replica_state state);

/// A replica as the admin API shows it.
struct replica_view {
  replica_id id;
  std::string node;
  replica_role role = replica_role::both;
  replica_state state = replica_state::starting;
  /// Present while it has a worker.
  std::optional<std::int32_t> pid;
  /// Present once that worker has loaded the model.
  std::optional<engine::replica_facts> facts;
  /// `steps` is as of the last change to any other field.
  engine::replica_load load;
  std::uint32_t restarts = 0;
  /// Why it is pending, or why its previous worker ended.
  std::optional<std::string> last_error;
};

} // namespace troupe::cluster
