#pragma once

#include <cstdint>
#include <memory>

#include "actors/ingress/call.hpp"
#include "transport/dialect/prediction_encoder.hpp"
#include "transport/outside/passed_request.hpp"

// From a route to the router. All throw `engine::request_error`.

namespace troupe::actors {

/// Holds a request to its tenant's limits before its input is read, by a guess at its size.
void admit_job(call& incoming, const served_endpoint& endpoint, std::uint64_t size);

/// The same for `text_bytes` of text.
void admit_text(call& incoming, const served_endpoint& endpoint, std::size_t text_bytes);

/// Admits a request whose body is typed by the endpoint's signature, and returns that.
const engine::signature& admit_tensors(call& incoming, const served_endpoint& endpoint);

void start_prediction(const route_context& context, call& incoming, const served_endpoint& endpoint,
                      engine::opaque_job job, transport::prediction_writer write);

/// For a request that is typed by the endpoint's signature. An encoder's is tokenized first, and an
/// image classifier's goes through its media pool.
void start_typed(const route_context& context, call& incoming,
                 const std::shared_ptr<const served_endpoint>& endpoint,
                 engine::prediction_request typed, transport::prediction_writer write);

void start_passed(const route_context& context, call& incoming, const served_endpoint& endpoint,
                  transport::passed_request passed);

} // namespace troupe::actors
