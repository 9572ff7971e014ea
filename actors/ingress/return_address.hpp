#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/types/ids.hpp"
#include "transport/dialect/refusal.hpp"
#include "transport/http/reply.hpp"

namespace troupe::actors {

class request_scribe;

/// The way back to one client, which puts the request's id on whatever is sent.
struct return_address {
  std::shared_ptr<transport::http::reply> reply;
  std::string request_id;
  /// Further ones for whatever is sent.
  std::vector<transport::http::header> headers;
  transport::error_wording wording = nullptr;
  /// Null unless the request is traced or logged.
  std::shared_ptr<request_scribe> scribe;

  void send(transport::http::response whole) const;

  template <class Error>
  void refuse(const Error& error) const {
    send(transport::refusal(error, wording));
  }
};

/// Writes a replica's answer, whole or as events. Nothing is sent before the first output, so a
/// request that a replica refuses still gets a status of its own.
class answer_writer {
public:
  explicit answer_writer(return_address client) : client_(std::move(client)) {}

  void set_replica(const cluster::replica_id& replica) { replica_ = to_string(replica); }
  void send_whole(transport::http::response whole) const;
  void write_events(std::string_view events);
  void end_stream(std::string_view last_events);

  [[nodiscard]] bool is_streaming() const { return is_streaming_; }
  [[nodiscard]] transport::http::reply& reply() const { return *client_.reply; }
  [[nodiscard]] request_scribe* scribe() const { return client_.scribe.get(); }

private:
  return_address client_;
  std::string replica_;
  bool is_streaming_ = false;
};

} // namespace troupe::actors
