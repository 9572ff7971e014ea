#include "actors/ingress/client_stream.hpp"
#include "actors/ingress/request_scribe.hpp"

#include <utility>

namespace troupe::actors {

client_stream::client_stream(return_address client,
                             std::unique_ptr<transport::completion_encoder> encoder, bool streamed)
    : client_(std::move(client)), encoder_(std::move(encoder)), streamed_(streamed) {}

void client_stream::add(const engine::choice_delta& delta) {
  const std::string events = encoder_->add(delta);
  if (request_scribe* scribe = client_.scribe()) {
    scribe->generated(delta);
  }
  if (streamed_) {
    client_.write_events(events);
  }
}

void client_stream::finish(const engine::token_usage& usage) {
  if (streamed_) {
    client_.end_stream(encoder_->finish(usage));
  } else {
    client_.send_whole(transport::http::json_response(encoder_->finish(usage)));
  }
}

void client_stream::fail(const engine::request_error& error) {
  if (client_.is_streaming()) {
    client_.end_stream(encoder_->interrupt(error));
  } else {
    client_.send_whole(encoder_->refuse(error));
  }
}

} // namespace troupe::actors
