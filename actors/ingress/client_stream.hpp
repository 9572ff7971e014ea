#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/ids.hpp"
#include "transport/dialect/completion_codec.hpp"
#include "transport/http/reply.hpp"

namespace troupe::actors {

/// The way back to one client, which puts the request's id on whatever is sent.
struct return_address {
  std::shared_ptr<transport::http::reply> reply;
  std::string request_id;
  /// Further ones for whatever is sent.
  std::vector<transport::http::header> headers;

  void send(transport::http::response whole) const;
};

/// Delivers one completion, streamed or whole. Nothing is sent before the first output, so a
/// request that a replica refuses still gets a status of its own.
class client_stream {
public:
  client_stream(return_address client, std::unique_ptr<transport::completion_encoder> encoder,
                bool streamed);

  void set_replica(const cluster::replica_id& replica);
  void add(const engine::choice_delta& delta);
  void finish(const engine::token_usage& usage);
  void fail(const engine::request_error& error);

  [[nodiscard]] transport::http::reply& reply() const { return *client_.reply; }

private:
  void send_whole(transport::http::response whole);

  return_address client_;
  std::unique_ptr<transport::completion_encoder> encoder_;
  std::string replica_;
  bool streamed_;
  bool begun_ = false;
};

} // namespace troupe::actors
