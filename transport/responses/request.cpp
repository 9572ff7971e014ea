#include <fmt/core.h>

#include <array>
#include <limits>
#include <utility>

#include "transport/openai/chat_messages.hpp"
#include "transport/openai/shared_fields.hpp"
#include "transport/openai/tool_fields.hpp"
#include "transport/openai/unbuilt_fields.hpp"
#include "transport/responses/responses.hpp"

namespace troupe::transport::responses {
namespace {

constexpr auto unbuilt = std::to_array<openai::unbuilt_field>({
    {"background", {"false"}},
    {"truncation", {R"("disabled")"}},
    {"top_logprobs", {"0"}},
    {"context_management", {"[]"}},
    // Names from the chat API
    {"messages"},
    {"response_format"},
});

/// Each with the value that it has if it is left out.
constexpr auto repeated_settings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"instructions", "null"},
    {"max_output_tokens", "null"},
    {"metadata", "{}"},
    {"parallel_tool_calls", "true"},
    {"reasoning", "null"},
    {"temperature", "null"},
    {"text", R"({"format":{"type":"text"}})"},
    {"tool_choice", R"("auto")"},
    {"tools", "[]"},
    {"top_p", "null"},
});

void add_item(chat_builder& chat, const json::field& item) {
  const std::optional<json::field> type = item.find("type");
  if (!type || type->text() == "message") {
    const std::string_view role = openai::read_role(item.require("role"));
    const json::field content = item.require("content");
    if (role == "assistant") {
      chat.add_answer(openai::read_text(content));
    } else {
      chat.add(role, openai::read_content(content));
    }
  } else if (type->text() == "function_call") {
    chat.add_call(item.require("call_id").text(), item.require("name").text(),
                  openai::read_arguments(item.find("arguments")));
  } else if (type->text() == "function_call_output") {
    chat.add_result(item.require("call_id").text(), openai::read_content(item.require("output")));
  } else if (type->text() == "reasoning") {
    if (const auto content = item.find(item.find("content") ? "content" : "summary")) {
      chat.add_reasoning(openai::read_text(*content));
    }
  } else {
    openai::refuse_unbuilt(*type, type->text() == "item_reference"
                                      ? nothing_is_stored
                                      : "send only messages, reasoning, calls and their outputs");
  }
}

chat_builder read_conversation(const json::field& request) {
  chat_builder chat;
  if (const auto instructions = request.find("instructions");
      instructions && !instructions->text().empty()) {
    chat.add("system", {std::string(instructions->text())});
  }
  const json::field input = request.require("input");
  if (input.type() == json::kind::string) {
    chat.add("user", {std::string(input.text())});
  } else {
    for (const json::field& item : input.items(openai::max_messages)) {
      add_item(chat, item);
    }
  }
  if (chat.is_empty()) {
    input.reject("a string, or an array with at least one message");
  }
  openai::read_tools(request, chat);
  if (const auto variables = request.find("chat_template_kwargs")) {
    chat.set_variables(*variables);
  }
  const std::optional<json::field> reasoning = request.find("reasoning");
  if (const auto effort = reasoning ? reasoning->find("effort") : std::nullopt) {
    chat.set_effort(*effort);
  }
  return chat;
}

std::string settings_of(const json::field& request) {
  std::string members;
  for (const auto& [name, otherwise] : repeated_settings) {
    const std::optional<json::field> value = request.find(name);
    members += fmt::format(R"("{}":{},)", name, value ? value->dump() : std::string(otherwise));
  }
  return members + R"("store":false,"previous_response_id":null,"truncation":"disabled")";
}

} // namespace

decoded_completion decode_request(std::string body) {
  const json::document document(std::move(body));
  const json::field request = document.root();
  for (const std::string_view name : {"previous_response_id", "conversation", "prompt"}) {
    if (const auto recalled = request.find(name)) {
      openai::refuse_unbuilt(*recalled, nothing_is_stored);
    }
  }
  openai::refuse_fields(request, unbuilt);
  decoded_completion decoded = openai::read_fields_of_one_choice(request);
  if (const auto limit = request.find("max_output_tokens")) {
    decoded.request.max_tokens = limit->integer(1, std::numeric_limits<std::int32_t>::max());
  }
  const chat_builder chat = read_conversation(request);
  decoded.request.prompts.emplace_back(chat.prompt());
  decoded.request.tools = chat.wishes();
  if (const auto text = request.find("text")) {
    decoded.request.format = openai::read_format(text->find("format"));
  }
  decoded.make_encoder = [settings = settings_of(request),
                          is_streamed = decoded.stream](const reply_identity& identity) {
    return make_encoder(identity, settings, is_streamed);
  };
  return decoded;
}

} // namespace troupe::transport::responses
