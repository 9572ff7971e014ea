#include "cluster/types/views.hpp"

namespace troupe::cluster {

std::string_view to_string(node_state state) {
  switch (state) {
    case node_state::joining:
      return "joining";
    case node_state::up:
      return "up";
    case node_state::draining:
      return "draining";
    case node_state::down:
      break;
  }
  return "down";
}

std::string_view to_string(replica_role role) {
  switch (role) {
    case replica_role::both:
      return "both";
    case replica_role::prefill:
      return "prefill";
    case replica_role::decode:
      return "decode";
  }
  return "unknown";
}

std::string_view to_string(replica_state state) {
  switch (state) {
    case replica_state::pending:
      return "pending";
    case replica_state::starting:
      return "starting";
    case replica_state::ready:
      return "ready";
    case replica_state::draining:
      return "draining";
    case replica_state::failed:
      return "failed";
  }
  return "unknown";
}

} // namespace troupe::cluster
