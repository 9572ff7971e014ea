#pragma once

#include <string>

#include "cluster/types/views.hpp"
#include "config/runtime_settings.hpp"

namespace troupe::cluster {

/// What an ingress has made of a request means the same only to replicas with one key. The same
/// model takes tokens on our engine, and text on an outside one.
inline std::string model_key(const std::string& model, config::runtime_kind runtime) {
  return runtime == config::runtime_kind::troupe ? model
                                                 : model + " on " + std::string(to_string(runtime));
}

inline std::string model_key(const replica_view& replica) {
  return replica.facts ? model_key(replica.model, replica.facts->runtime) : replica.model;
}

} // namespace troupe::cluster
