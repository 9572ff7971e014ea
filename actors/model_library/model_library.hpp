#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>

#include "actors/membership/protocol.hpp"

namespace troupe::actors {

struct fetched_model {
  engine::model_source source;
  std::uint64_t parameters = 0;
};

/// Starts to fetch a model, and returns at once. It calls `done` once, from any thread, with the
/// model or with one line for the user.
using model_fetcher = std::function<void(
    const std::string& model, std::function<void(std::variant<fetched_model, std::string>)> done)>;

/// Gets the files of the models that this node's replicas run, and on an ingress those of every
/// endpoint. It tries a model that fails again, after a pause that grows.
using model_library_actor = view_watcher;

struct model_library_settings {
  model_fetcher fetch;
  address<accepts<report_models>> membership;
};

model_library_actor spawn_model_library(caf::actor_system& system, model_library_settings settings);

} // namespace troupe::actors
