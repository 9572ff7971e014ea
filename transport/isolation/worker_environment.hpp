#pragma once

#include <map>
#include <string>

#include "engine/types/replica.hpp"
#include "transport/process/child_process.hpp"

namespace troupe::transport {

/// Leaves `command` only those variables of ours that say how to run and are no secrets, and the
/// key of a remote model. Thread counts follow the grant, and the endpoint's `env` has the last
/// word.
void scrub_environment(child_command& command, const engine::replica_spec& spec,
                       const std::map<std::string, std::string>& env);

/// Adds the user's usual stores of credentials to the command's `withheld_paths`, grants it the
/// model's files, and sees to it that it has a place for caches. Call it after `scrub_environment`.
void withhold_secrets(child_command& command, const engine::replica_spec& spec);

} // namespace troupe::transport
