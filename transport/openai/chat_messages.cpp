#include "transport/openai/chat_messages.hpp"

#include <fmt/core.h>

#include "transport/json/json_text.hpp"
#include "transport/openai/shared_fields.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::openai {
namespace {

std::string_view read_role(const json::field& role) {
  const std::string_view name = role.text();
  if (name == "developer") {
    return "system";
  }
  if (name == "tool" || name == "function") {
    refuse_unbuilt(role, "send the result as a user message");
  }
  if (name != "system" && name != "user" && name != "assistant") {
    role.reject(R"("system", "developer", "user" or "assistant")");
  }
  return name;
}

std::string_view read_part(const json::field& part) {
  if (part.type() == json::kind::string) {
    return part.text();
  }
  const json::field type = part.require("type");
  const std::string_view name = type.text();
  if (name == "refusal") {
    return part.require("refusal").text();
  }
  if (name != "text" && name != "input_text" && name != "output_text") {
    refuse_unbuilt(type, "send only text parts");
  }
  return part.require("text").text();
}

std::string read_content(const json::field& content) {
  if (content.type() == json::kind::string) {
    return std::string(content.text());
  }
  if (content.type() != json::kind::array) {
    content.reject("a string or an array of text parts");
  }
  std::string text;
  for (const json::field& part : content.items(max_content_parts)) {
    text += read_part(part);
  }
  return text;
}

void append_message(std::string& out, const json::field& message) {
  const std::string_view role = read_role(message.require("role"));
  for (const std::string_view name : {"tool_calls", "function_call", "audio"}) {
    if (const auto value = message.find(name); value && value->dump() != "[]") {
      refuse_unbuilt(*value, "leave it out");
    }
  }
  const bool says_nothing = role == "assistant" && !message.find("content");
  out += fmt::format(R"({{"role":"{}","content":)", role);
  json::append_quoted(out, says_nothing ? "" : read_content(message.require("content")));
  for (const std::string_view name : {"name", "reasoning_content"}) {
    if (const auto value = message.find(name)) {
      out += fmt::format(R"(,"{}":)", name);
      json::append_quoted(out, value->text());
    }
  }
  out += '}';
}

} // namespace

engine::chat_prompt read_chat_prompt(const json::field& request) {
  const json::field messages = request.require("messages");
  if (!messages.first_item()) {
    messages.reject("an array of at least one message");
  }
  engine::chat_prompt chat{.messages = "["};
  for (const json::field& message : messages.items(max_messages)) {
    json::append_separator(chat.messages);
    append_message(chat.messages, message);
  }
  chat.messages += ']';

  if (const auto variables = request.find("chat_template_kwargs");
      variables && variables->dump() != "[]") {
    if (variables->type() != json::kind::object) {
      variables->reject("an object");
    }
    chat.variables = variables->dump();
  }
  chat.continue_final_message = read_flag(request, "continue_final_message");
  chat.add_generation_prompt =
      read_flag(request, "add_generation_prompt", !chat.continue_final_message);
  if (chat.add_generation_prompt && chat.continue_final_message) {
    request.require("add_generation_prompt").reject("false with 'continue_final_message'");
  }
  chat.add_special_tokens = read_flag(request, "add_special_tokens");
  return chat;
}

} // namespace troupe::transport::openai
