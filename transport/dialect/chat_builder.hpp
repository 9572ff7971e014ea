#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/types/completion_request.hpp"
#include "transport/json/json_field.hpp"

namespace troupe::transport {

inline constexpr std::size_t max_tools = 512;

/// How a tool is declared. The fields may lie anywhere in a request.
struct tool_fields {
  json::field name;
  std::optional<json::field> description;
  std::optional<json::field> parameters;
  bool is_strict = false;
};

/// What a message says and shows.
struct chat_content {
  std::string text;
  /// Each with the bytes of `text` that come before it.
  std::vector<std::pair<std::size_t, engine::picture>> pictures;

  void add(engine::picture shown) { pictures.emplace_back(text.size(), std::move(shown)); }
  [[nodiscard]] bool is_empty() const { return text.empty() && pictures.empty(); }
};

/// Gathers a conversation and its tools, from any dialect, into what chat templates take. Its calls
/// throw `engine::request_error`.
class chat_builder {
public:
  /// Starts a message.
  void add(std::string_view role, chat_content content, std::string_view name = {});

  // These add to the last message if that is the assistant's and has no call yet, or if a call is
  // what they add. Otherwise they start one.
  void add_answer(std::string_view text);
  void add_reasoning(std::string_view text);
  /// `arguments` is JSON text. It stays a string unless it is an object.
  void add_call(std::string_view id, std::string_view name, std::string_view arguments);

  void add_result(std::string_view call_id, chat_content content);

  void add_tool(const tool_fields& tool);
  /// The model sees all tools, but may call only these.
  void allow_only(const std::vector<json::field>& names);
  /// `choice` is the field that asks for it.
  void require_call(const json::field& choice);
  void forbid_calls();
  void allow_several_calls(bool allows) { wishes_.allows_several = allows; }

  /// For the template. It comes before the next two, and they replace none of these.
  void set_variables(const json::field& object);
  /// "none" turns thinking off, for a template that has the choice.
  void set_effort(const json::field& effort);
  void set_thinking(bool is_enabled);

  [[nodiscard]] bool is_empty() const { return messages_.empty(); }
  [[nodiscard]] bool ends_with_answer() const;
  [[nodiscard]] engine::chat_prompt prompt() const;
  [[nodiscard]] const engine::tool_wishes& wishes() const { return wishes_; }

private:
  struct message {
    std::string role;
    chat_content content;
    std::optional<std::string> reasoning;
    /// Further members, and the items of `tool_calls`, as JSON.
    std::string members;
    std::string calls;
  };

  message& open_answer();
  void add_variable(std::string_view name, std::string_view value);

  std::vector<message> messages_;
  std::map<std::string, std::string, std::less<>> names_of_calls_;
  /// The items of an array, as JSON.
  std::string tools_;
  engine::tool_wishes wishes_;
  std::optional<json::field> given_variables_;
  /// The members of an object, as JSON.
  std::string variables_;
};

} // namespace troupe::transport
