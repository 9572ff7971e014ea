#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "transport/dialect/completion_codec.hpp"

// What the replies of chat and plain completions have in common.

namespace troupe::transport::openai {

/// Wraps choices, given as JSON, into events or into a whole body.
class envelope_encoder : public completion_encoder {
public:
  [[nodiscard]] std::string interrupt(const engine::request_error& error) const final;
  [[nodiscard]] http::response refuse(const engine::request_error& error) const final;

protected:
  envelope_encoder(const reply_identity& identity, std::string_view id_prefix,
                   std::string_view object);

  [[nodiscard]] std::string event(std::string_view choice) const;
  /// `usage` is absent if the client did not ask for it.
  [[nodiscard]] std::string last_events(const std::optional<engine::token_usage>& usage) const;
  [[nodiscard]] std::string body(std::string choices, const engine::token_usage& usage) const;

private:
  /// Up to the opening bracket of `choices`.
  std::string head_;
};

/// As JSON.
std::string_view finish_reason(std::optional<engine::choice_end> end);

/// JSON has no infinity, so OpenAI writes -9999 for an impossible token.
void append_logprob(std::string& out, float logprob);

/// A token as text. One that is not whole characters becomes `prefix` and `\xNN` for each byte,
/// which keeps such tokens apart.
std::string token_text(std::string_view bytes, std::string_view prefix);

} // namespace troupe::transport::openai
