#pragma once

#include "actors/ingress/call.hpp"
#include "transport/outside/passed_request.hpp"

// The routes of models that take jobs, with one source file for each protocol.

namespace troupe::actors {

// MLflow scoring.
void invoke(const route_context& context, call& incoming);
void ping(const route_context& context, call& incoming);

// The Open Inference Protocol.
void infer(const route_context& context, call& incoming);
void describe_server(const route_context& context, call& incoming);
void describe_model(const route_context& context, call& incoming);
void tell_liveness(const route_context& context, call& incoming);
void tell_readiness(const route_context& context, call& incoming);
void tell_model_readiness(const route_context& context, call& incoming);

// OpenAI's and Cohere's.
void embed(const route_context& context, call& incoming);
void rerank(const route_context& context, call& incoming);

/// Returns whether the request is for an outside engine, and so has been started. That engine is
/// the judge of its fields.
bool pass_if_outside(const route_context& context, call& incoming, transport::openai_route route);

} // namespace troupe::actors
