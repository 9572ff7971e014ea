#pragma once

#include <memory>
#include <string>
#include <vector>

#include "actors/ingress/call.hpp"
#include "actors/ingress/client_stream.hpp"
#include "config/endpoint_settings.hpp"
#include "engine/completion/completion_progress.hpp"

namespace troupe::actors {

struct guarded_completion {
  /// All but its `work`.
  accepted_request request;
  std::unique_ptr<engine::completion_progress> progress;
  client_stream client;
  std::vector<config::guard_settings> guards;
  /// What guards of input read.
  std::vector<std::string> input;
  bool checks_output = false;
};

/// Starts the completion, and beside it the checks of its input. Its client gets nothing that has
/// not passed. Sees to the call's answer.
void start_guarded(const route_context& context, const call& incoming, guarded_completion parts);

} // namespace troupe::actors
