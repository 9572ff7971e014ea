#pragma once

#include <memory>

#include "actors/ingress/return_address.hpp"
#include "transport/dialect/completion_codec.hpp"

namespace troupe::actors {

/// Delivers one completion, streamed or whole.
class client_stream {
public:
  client_stream(return_address client, std::unique_ptr<transport::completion_encoder> encoder,
                bool streamed);

  void set_replica(const cluster::replica_id& replica) { client_.set_replica(replica); }
  void add(const engine::choice_delta& delta);
  void finish(const engine::token_usage& usage);
  void fail(const engine::request_error& error);

  [[nodiscard]] transport::http::reply& reply() const { return client_.reply(); }

private:
  answer_writer client_;
  std::unique_ptr<transport::completion_encoder> encoder_;
  bool streamed_;
};

} // namespace troupe::actors
