#include "actors/ingress/return_address.hpp"

namespace troupe::actors {

void return_address::send(transport::http::response whole) const {
  whole.headers.push_back({"x-request-id", request_id});
  whole.headers.insert(whole.headers.end(), headers.begin(), headers.end());
  reply->send(std::move(whole));
}

void answer_writer::send_whole(transport::http::response whole) const {
  if (!replica_.empty()) {
    whole.headers.push_back({"x-troupe-replica", replica_});
  }
  client_.send(std::move(whole));
}

void answer_writer::write_events(std::string_view events) {
  if (!std::exchange(is_streaming_, true)) {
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

void answer_writer::end_stream(std::string_view last_events) {
  write_events(last_events);
  client_.reply->finish();
}

} // namespace troupe::actors
