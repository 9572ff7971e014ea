#pragma once

#include <cstdint>

#include "actors/ingress/call.hpp"
#include "transport/dialect/completion_codec.hpp"

// The routes of LLMs on our own engine.

namespace troupe::actors {

/// For every dialect.
void start_completion(const route_context& context, call& incoming,
                      transport::decoded_completion decoded);

void count_tokens(const route_context& context, call& incoming);
void tokenize(const route_context& context, call& incoming);
void detokenize(const route_context& context, call& incoming);

/// The tokens that a request can really have.
std::uint32_t context_of(const route_context& context, const served_endpoint& llm);

} // namespace troupe::actors
