#pragma once

#include <string>

#include "cluster/types/views.hpp"

namespace troupe::cluster {

/// Replicas with equal ids give the very same tokens. Empty where that is not known.
inline std::string computation_id_of(const replica_view& replica) {
  const auto& facts = replica.facts;
  const bool is_known =
      facts && facts->runtime == config::runtime_kind::troupe && !facts->weights_id.empty();
  return is_known ? facts->weights_id + " " + facts->numerics_id : "";
}

} // namespace troupe::cluster
