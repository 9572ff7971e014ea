#pragma once

#include <string>

#include "engine/types/model_source.hpp"

namespace troupe::engine::cpu {

/// What the names of a model's packed weights begin with, in any format.
std::string weights_name(const model_source& source);

/// The entry of the cache that keeps them all.
inline std::string weights_lease(const std::string& name) {
  return "weights/" + name;
}

} // namespace troupe::engine::cpu
