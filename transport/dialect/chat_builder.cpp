#include "transport/dialect/chat_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "engine/types/request_error.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport {
namespace {

constexpr std::size_t max_tool_name_bytes = 128;

std::string json_member(std::string_view name, std::string_view text) {
  return fmt::format(R"(,"{}":{})", name, json::quote(text));
}

// Clients send back what the model wrote, even if it was cut off.
std::string object_or_string(std::string_view arguments) {
  try {
    return json::document(arguments.empty() ? "{}" : std::string(arguments)).root().dump();
  } catch (const engine::request_error&) {
    return json::quote(arguments);
  }
}

std::string read_tool_name(const json::field& name) {
  const std::string_view text = name.text();
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '_' || byte == '-' || byte == '.';
  };
  if (text.empty() || text.size() > max_tool_name_bytes || !std::ranges::all_of(text, is_plain)) {
    name.reject(
        fmt::format("1 to {} letters, digits, underscores, dashes or dots", max_tool_name_bytes));
  }
  return std::string(text);
}

/// Any mark that the client has written becomes U+FFFD, which is as long.
std::string with_picture_marks(const chat_content& content, std::vector<engine::picture>& all) {
  std::string text = content.text;
  for (const std::string_view mark : {engine::image_mark, engine::video_mark}) {
    for (std::size_t place = 0; (place = text.find(mark, place)) != std::string::npos;) {
      text.replace(place, mark.size(), "\uFFFD");
    }
  }
  std::string marked;
  std::size_t taken = 0;
  for (const auto& [place, shown] : content.pictures) {
    marked.append(text, taken, place - taken);
    marked += shown.kind == engine::picture_kind::video ? engine::video_mark : engine::image_mark;
    taken = place;
    all.push_back(shown);
  }
  return marked.append(text, taken);
}

} // namespace

void chat_builder::add(std::string_view role, chat_content content, std::string_view name) {
  messages_.push_back({.role = std::string(role),
                       .content = std::move(content),
                       .members = name.empty() ? "" : json_member("name", name)});
}

void chat_builder::add_answer(std::string_view text) {
  open_answer().content.text += text;
}

void chat_builder::add_reasoning(std::string_view text) {
  std::optional<std::string>& reasoning = open_answer().reasoning;
  if (!reasoning) {
    reasoning.emplace();
  }
  reasoning->append(text);
}

void chat_builder::add_call(std::string_view id, std::string_view name,
                            std::string_view arguments) {
  const bool follows_call = !messages_.empty() && !messages_.back().calls.empty();
  std::string& calls = (follows_call ? messages_.back() : open_answer()).calls;
  json::append_separator(calls);
  calls += fmt::format(R"({{"id":{},"type":"function","function":{{"name":{},"arguments":{}}}}})",
                       json::quote(id), json::quote(name), object_or_string(arguments));
  names_of_calls_.insert_or_assign(std::string(id), name.substr(0, max_tool_name_bytes));
}

void chat_builder::add_result(std::string_view call_id, chat_content content) {
  const auto call = names_of_calls_.find(call_id);
  add("tool", std::move(content), call == names_of_calls_.end() ? "" : call->second);
  messages_.back().members += json_member("tool_call_id", call_id);
}

void chat_builder::add_tool(const tool_fields& tool) {
  engine::callable_tool added{.name = read_tool_name(tool.name),
                              .parameters = {R"({"type":"object","properties":{}})", "tools"},
                              .is_strict = tool.is_strict};
  if (std::ranges::count(wishes_.callable, added.name, &engine::callable_tool::name) > 0) {
    tool.name.reject("a name that no other tool has");
  }
  if (tool.parameters && tool.parameters->dump() != "[]") {
    if (tool.parameters->type() != json::kind::object) {
      tool.parameters->reject("a JSON Schema of an object");
    }
    added.parameters = {tool.parameters->dump(), tool.parameters->path()};
  }
  json::append_separator(tools_);
  tools_ += fmt::format(
      R"({{"type":"function","function":{{"name":"{}","description":{},"parameters":{}}}}})",
      added.name, json::quote(tool.description ? tool.description->text() : ""),
      added.parameters.text);
  wishes_.callable.push_back(std::move(added));
}

void chat_builder::allow_only(const std::vector<json::field>& names) {
  for (const json::field& name : names) {
    if (std::ranges::count(wishes_.callable, name.text(), &engine::callable_tool::name) == 0) {
      name.reject("the name of one of 'tools'");
    }
  }
  std::erase_if(wishes_.callable, [&](const engine::callable_tool& tool) {
    return std::ranges::count(names, tool.name, &json::field::text) == 0;
  });
}

void chat_builder::require_call(const json::field& choice) {
  if (wishes_.callable.empty()) {
    choice.reject("one that needs no call, as there is no tool");
  }
  wishes_.needs_call = true;
}

// A model that sees its tools writes calls, whether or not they are taken as such.
void chat_builder::forbid_calls() {
  tools_.clear();
  wishes_.callable.clear();
}

void chat_builder::set_variables(const json::field& object) {
  const std::string text = object.dump();
  if (object.type() != json::kind::object && text != "[]") {
    object.reject("an object");
  }
  given_variables_ = object;
  variables_ = text.substr(1, text.size() - 2);
}

void chat_builder::set_effort(const json::field& effort) {
  set_thinking(effort.text() != "none");
  add_variable("reasoning_effort", effort.dump());
}

void chat_builder::set_thinking(bool is_enabled) {
  add_variable("enable_thinking", is_enabled ? "true" : "false");
}

bool chat_builder::ends_with_answer() const {
  return !messages_.empty() && messages_.back().role == "assistant" &&
         messages_.back().calls.empty();
}

engine::chat_prompt chat_builder::prompt() const {
  engine::chat_prompt chat{.messages = "[", .tools = tools_.empty() ? "" : '[' + tools_ + ']'};
  const bool has_pictures = std::ranges::any_of(
      messages_, [](const message& each) { return !each.content.pictures.empty(); });
  for (const message& each : messages_) {
    json::append_separator(chat.messages);
    chat.messages += fmt::format(R"({{"role":"{}","content":)", each.role);
    if (has_pictures) {
      json::append_quoted(chat.messages, with_picture_marks(each.content, chat.pictures));
    } else {
      json::append_quoted(chat.messages, each.content.text);
    }
    chat.messages += each.members;
    chat.messages += each.reasoning ? json_member("reasoning_content", *each.reasoning) : "";
    chat.messages += each.calls.empty() ? "}" : fmt::format(R"(,"tool_calls":[{}]}})", each.calls);
  }
  chat.messages += ']';
  chat.variables = variables_.empty() ? "" : '{' + variables_ + '}';
  return chat;
}

void chat_builder::add_variable(std::string_view name, std::string_view value) {
  if (!given_variables_ || !given_variables_->find(name)) {
    json::append_separator(variables_);
    variables_ += fmt::format(R"("{}":{})", name, value);
  }
}

chat_builder::message& chat_builder::open_answer() {
  if (!ends_with_answer()) {
    add("assistant", {});
  }
  return messages_.back();
}

} // namespace troupe::transport
