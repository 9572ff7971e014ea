#include "transport/openai/chat_messages.hpp"

#include "config/values.hpp"
#include "transport/openai/shared_fields.hpp"
#include "transport/openai/tool_fields.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::openai {
namespace {

/// The chat API has the URL in an object, and the responses API has it in the part itself.
engine::picture read_picture(const json::field& part, std::string_view key) {
  if (const auto stored = part.find("file_id")) {
    refuse_unbuilt(*stored, "send the picture itself, as a data URL");
  }
  const json::field given = part.require(key);
  const bool is_nested = given.type() == json::kind::object;
  engine::picture shown{.field = part.path(),
                        .source = std::string((is_nested ? given.require("url") : given).text())};
  const std::optional<json::field> detail = (is_nested ? given : part).find("detail");
  if (key == "video_url") {
    shown.kind = engine::picture_kind::video;
  } else if (detail && config::lower_case(detail->text()) == "low") {
    shown.kind = engine::picture_kind::glance;
  }
  return shown;
}

void add_part(chat_content& content, const json::field& part) {
  if (part.type() == json::kind::string) {
    content.text += part.text();
    return;
  }
  const json::field type = part.require("type");
  const std::string_view name = type.text();
  if (name == "image_url" || name == "input_image") {
    content.add(read_picture(part, "image_url"));
  } else if (name == "video_url" || name == "input_video") {
    content.add(read_picture(part, "video_url"));
  } else if (name == "refusal") {
    content.text += part.require("refusal").text();
  } else if (name == "text" || name == "input_text" || name == "output_text" ||
             name == "reasoning_text" || name == "summary_text") {
    content.text += part.require("text").text();
  } else {
    refuse_unbuilt(type, "send only text, image_url and video_url parts");
  }
}

void add_calls(chat_builder& chat, const json::field& calls) {
  for (const json::field& call : calls.items(max_tools)) {
    const json::field function = call.require("function");
    const std::optional<json::field> id = call.find("id");
    chat.add_call(id ? id->text() : "", function.require("name").text(),
                  read_arguments(function.find("arguments")));
  }
}

void add_message(chat_builder& chat, const json::field& message) {
  const json::field role = message.require("role");
  if (role.text() == "tool") {
    chat.add_result(message.require("tool_call_id").text(),
                    read_content(message.require("content")));
    return;
  }
  for (const std::string_view name : {"function_call", "audio"}) {
    if (const auto value = message.find(name); value && value->dump() != "[]") {
      refuse_unbuilt(*value, "leave it out");
    }
  }
  const bool is_assistant = read_role(role) == "assistant";
  const std::optional<json::field> name = message.find("name");
  chat.add(read_role(role),
           is_assistant && !message.find("content") ? chat_content()
                                                    : read_content(message.require("content")),
           name ? name->text() : "");
  const std::optional<json::field> reasoning =
      message.find(message.find("reasoning_content") ? "reasoning_content" : "reasoning");
  if (is_assistant && reasoning && reasoning->type() == json::kind::string) {
    chat.add_reasoning(reasoning->text());
  }
  if (const auto calls = message.find("tool_calls"); calls && calls->first_item()) {
    if (!is_assistant) {
      role.reject(R"("assistant" in a message with 'tool_calls')");
    }
    add_calls(chat, *calls);
  }
}

} // namespace

std::string_view read_role(const json::field& role) {
  const std::string_view name = role.text();
  if (name == "developer") {
    return "system";
  }
  if (name == "function") {
    refuse_unbuilt(role, R"(use 'tools', and the role "tool")");
  }
  if (name != "system" && name != "user" && name != "assistant") {
    role.reject(R"("system", "developer", "user" or "assistant")");
  }
  return name;
}

chat_content read_content(const json::field& content) {
  if (content.type() == json::kind::string) {
    return {std::string(content.text())};
  }
  if (content.type() != json::kind::array) {
    content.reject("a string or an array of parts");
  }
  chat_content whole;
  for (const json::field& part : content.items(max_content_parts)) {
    add_part(whole, part);
  }
  return whole;
}

std::string read_text(const json::field& content) {
  chat_content whole = read_content(content);
  if (!whole.pictures.empty()) {
    content.reject("text without pictures");
  }
  return std::move(whole.text);
}

decoded_chat read_chat(const json::field& request) {
  const json::field messages = request.require("messages");
  if (!messages.first_item()) {
    messages.reject("an array of at least one message");
  }
  chat_builder builder;
  for (const json::field& message : messages.items(max_messages)) {
    add_message(builder, message);
  }
  read_tools(request, builder);
  if (const auto variables = request.find("chat_template_kwargs")) {
    builder.set_variables(*variables);
  }
  if (const auto effort = request.find("reasoning_effort")) {
    builder.set_effort(*effort);
  }

  engine::chat_prompt chat = builder.prompt();
  chat.continue_final_message = read_flag(request, "continue_final_message");
  chat.add_generation_prompt =
      read_flag(request, "add_generation_prompt", !chat.continue_final_message);
  if (chat.add_generation_prompt && chat.continue_final_message) {
    request.require("add_generation_prompt").reject("false with 'continue_final_message'");
  }
  chat.add_special_tokens = read_flag(request, "add_special_tokens");
  return {std::move(chat), builder.wishes()};
}

} // namespace troupe::transport::openai
