#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/shell/json_values.hpp"
#include "tools/shell/session.hpp"

namespace troupe::tools::shell {

/// A chat with one endpoint, whose answers are printed as they come.
class conversation {
public:
  /// `request` has the model, the sampling fields and any first `messages`.
  conversation(const session& shell, json request, std::optional<std::string> api_key);

  /// Throws `interrupted` for Ctrl-C, and remembers the answer so far. A turn that fails otherwise
  /// is forgotten.
  void say(const std::string& text);
  /// Forgets all turns.
  void clear();

private:
  struct answer {
    std::string content;
    json finish_reason;
    json usage;
    json replica;
  };

  void stream_answer(const json& request, answer& reply) const;
  void read_event(std::string_view data, answer& reply) const;

  bool wants_json_;
  api_client api_;
  json request_;
  json opening_;
  std::optional<std::string> api_key_;
};

} // namespace troupe::tools::shell
