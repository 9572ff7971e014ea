#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/types/completion_events.hpp"
#include "engine/types/sequence.hpp"
#include "transport/outside/object_text.hpp"

// Reads what an outside engine says about a request. Nothing that it could say makes these throw.

namespace troupe::transport::outside {

/// Absent unless the reply or event has an OpenAI `usage` with sound numbers.
std::optional<engine::token_usage> usage_in(const object_text& reply);

/// Until the engine states its usage, tokens are counted by events, rather too few than too many.
/// Those that open a chat or end a choice may bring none.
bool brings_token(const object_text& event, bool is_first);

/// How a job ends whose reply has this HTTP status, which is no success.
engine::sequence_end end_for(int status, std::string_view body,
                             std::span<const std::string_view> complaints = {});

/// The same for an event of a stream. Absent if it is no error.
std::optional<engine::sequence_end> end_for(const object_text& event);

} // namespace troupe::transport::outside
