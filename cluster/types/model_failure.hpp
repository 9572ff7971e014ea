#pragma once

#include <string>
#include <string_view>

#include "cluster/types/ids.hpp"

// What a model says as it fails may quote the request. That request's client may read it, but no
// log and no trace.

namespace troupe::cluster {

inline constexpr std::string_view model_failure_phrase = " failed on this request";

inline std::string model_failure(const replica_id& replica, const std::string& models_words) {
  return "Replica " + to_string(replica) + std::string(model_failure_phrase) + ": " + models_words;
}

/// Any reason for a failure, up to where a model's words begin.
inline std::string without_models_words(const std::string& reason) {
  const std::size_t place = reason.find(model_failure_phrase);
  return place == std::string::npos ? reason
                                    : reason.substr(0, place + model_failure_phrase.size());
}

} // namespace troupe::cluster
