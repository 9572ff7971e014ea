#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/types/completion_events.hpp"
#include "engine/types/completion_request.hpp"
#include "engine/types/request_error.hpp"
#include "transport/http/message.hpp"

// What an API dialect provides so that the ingress can serve completions in it.

namespace troupe::transport {

struct reply_identity {
  /// Unique, and safe in JSON and in a header.
  std::string id;
  std::string model;
  /// Seconds since 1970.
  std::int64_t created = 0;
  /// Of the first prompt.
  std::uint64_t prompt_tokens = 0;
};

/// Words one reply. A streamed reply is what the calls return, in order. For a whole reply `add`
/// returns nothing and `finish` the body.
class completion_encoder {
public:
  completion_encoder() = default;
  completion_encoder(const completion_encoder&) = delete;
  completion_encoder& operator=(const completion_encoder&) = delete;
  virtual ~completion_encoder() = default;

  virtual std::string add(const engine::choice_delta& delta) = 0;
  virtual std::string finish(const engine::token_usage& usage) = 0;

  /// In place of `finish`: the last event of a stream that has begun.
  [[nodiscard]] virtual std::string interrupt(const engine::request_error& error) const = 0;
  /// In place of the whole reply.
  [[nodiscard]] virtual http::response refuse(const engine::request_error& error) const = 0;
};

/// Unique among all replies.
inline std::string call_id(const reply_identity& reply, std::uint32_t choice, std::uint32_t index) {
  return "call_" + reply.id + '_' + std::to_string(choice) + '_' + std::to_string(index);
}

struct decoded_completion {
  std::optional<std::string> model;
  engine::completion_request request;
  /// Whether the reply is a stream of server-sent events.
  bool stream = false;
  std::function<std::unique_ptr<completion_encoder>(const reply_identity&)> make_encoder;
};

/// Reads a request body. Throws `engine::request_error`.
using completion_decoder = decoded_completion (*)(std::string body);

} // namespace troupe::transport
