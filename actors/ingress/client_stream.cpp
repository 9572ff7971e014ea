#include "actors/ingress/client_stream.hpp"

#include <utility>

namespace troupe::actors {

void return_address::send(transport::http::response whole) const {
  whole.headers.push_back({"x-request-id", request_id});
  whole.headers.insert(whole.headers.end(), headers.begin(), headers.end());
  reply->send(std::move(whole));
}

client_stream::client_stream(return_address client,
                             std::unique_ptr<transport::completion_encoder> encoder, bool streamed)
    : client_(std::move(client)), encoder_(std::move(encoder)), streamed_(streamed) {}

void client_stream::set_replica(const cluster::replica_id& replica) {
  replica_ = to_string(replica);
}

void client_stream::add(const engine::choice_delta& delta) {
  const std::string events = encoder_->add(delta);
  if (!streamed_) {
    return;
  }
  if (!std::exchange(begun_, true)) {
    std::vector<transport::http::header> headers{
        {"content-type", "text/event-stream; charset=utf-8"},
        {"cache-control", "no-cache"},
        // Or nginx would hold the events back.
        {"x-accel-buffering", "no"},
        {"x-request-id", client_.request_id},
        {"x-troupe-replica", replica_}};
    headers.insert(headers.end(), client_.headers.begin(), client_.headers.end());
    client_.reply->begin_stream(headers);
  }
  client_.reply->write(events);
}

void client_stream::finish(const engine::token_usage& usage) {
  if (!streamed_) {
    send_whole(transport::http::json_response(encoder_->finish(usage)));
    return;
  }
  client_.reply->write(encoder_->finish(usage));
  client_.reply->finish();
}

void client_stream::fail(const engine::request_error& error) {
  if (!begun_) {
    send_whole(encoder_->refuse(error));
    return;
  }
  client_.reply->write(encoder_->interrupt(error));
  client_.reply->finish();
}

void client_stream::send_whole(transport::http::response whole) {
  if (!replica_.empty()) {
    whole.headers.push_back({"x-troupe-replica", replica_});
  }
  client_.send(std::move(whole));
}

} // namespace troupe::actors
