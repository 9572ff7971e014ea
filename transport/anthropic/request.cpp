#include <array>
#include <utility>

#include "transport/anthropic/messages.hpp"
#include "transport/dialect/chat_builder.hpp"
#include "transport/openai/chat_messages.hpp"
#include "transport/openai/shared_fields.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::anthropic {
namespace {

constexpr auto unbuilt = std::to_array<openai::unbuilt_field>({
    {"mcp_servers", {"[]"}},
    {"container"},
    {"response_format"},
});

std::string_view text_of(const json::field& block) {
  if (const json::field type = block.require("type"); type.text() != "text") {
    openai::refuse_unbuilt(type,
                           "send only text, images, thinking, calls of tools and their results");
  }
  return block.require("text").text();
}

engine::picture image_of(const json::field& block) {
  const json::field source = block.require("source");
  const json::field type = source.require("type");
  if (type.text() != "base64" && type.text() != "url") {
    openai::refuse_unbuilt(type, "send the image itself, in base64");
  }
  return {.field = block.path(),
          .source = std::string(source.require(type.text() == "url" ? "url" : "data").text())};
}

/// Blocks of text are paragraphs of their own.
void append_block(chat_content& content, const json::field& block) {
  if (block.require("type").text() == "image") {
    content.add(image_of(block));
    return;
  }
  const bool follows_image =
      !content.pictures.empty() && content.pictures.back().first == content.text.size();
  content.text += content.text.empty() || follows_image ? "" : "\n\n";
  content.text += text_of(block);
}

chat_content read_blocks(const json::field& blocks) {
  if (blocks.type() == json::kind::string) {
    return {std::string(blocks.text())};
  }
  chat_content content;
  for (const json::field& block : blocks.items(openai::max_content_parts)) {
    append_block(content, block);
  }
  return content;
}

chat_content read_result(const json::field& block) {
  const std::optional<json::field> blocks = block.find("content");
  chat_content result = blocks ? read_blocks(*blocks) : chat_content();
  if (openai::read_flag(block, "is_error")) {
    constexpr std::string_view warning = "Error: ";
    result.text.insert(0, warning);
    for (auto& [place, image] : result.pictures) {
      place += warning.size();
    }
  }
  return result;
}

void add_assistant_block(chat_builder& chat, const json::field& block) {
  const std::string_view type = block.require("type").text();
  if (type == "tool_use") {
    chat.add_call(block.require("id").text(), block.require("name").text(),
                  block.require("input").dump());
  } else if (type == "thinking") {
    chat.add_reasoning(block.require("thinking").text());
  } else if (type != "redacted_thinking") {
    chat.add_answer(text_of(block));
  }
}

void add_user_blocks(chat_builder& chat, std::string_view role, const json::field& blocks) {
  chat_content content;
  bool has_result = false;
  for (const json::field& block : blocks.items(openai::max_content_parts)) {
    if (block.require("type").text() == "tool_result") {
      chat.add_result(block.require("tool_use_id").text(), read_result(block));
      has_result = true;
    } else {
      append_block(content, block);
    }
  }
  if (!content.is_empty() || !has_result) {
    chat.add(role, std::move(content));
  }
}

void add_turn(chat_builder& chat, const json::field& message) {
  const std::string_view role = openai::read_role(message.require("role"));
  const json::field content = message.require("content");
  if (content.type() == json::kind::string) {
    chat.add(role, {std::string(content.text())});
  } else if (role == "assistant") {
    for (const json::field& block : content.items(openai::max_content_parts)) {
      add_assistant_block(chat, block);
    }
  } else {
    add_user_blocks(chat, role, content);
  }
}

void add_tools(chat_builder& chat, const json::field& tools) {
  for (const json::field& tool : tools.items(max_tools)) {
    if (const auto type = tool.find("type"); type && type->text() != "custom") {
      openai::refuse_unbuilt(*type, "send only tools with an 'input_schema' of their own");
    }
    chat.add_tool({tool.require("name"), tool.find("description"), tool.find("input_schema"),
                   openai::read_flag(tool, "strict")});
  }
}

void choose_tools(chat_builder& chat, const json::field& choice) {
  const json::field type = choice.require("type");
  chat.allow_several_calls(!openai::read_flag(choice, "disable_parallel_tool_use"));
  if (type.text() == "tool") {
    chat.allow_only({choice.require("name")});
    chat.allow_several_calls(false);
    chat.require_call(type);
  } else if (type.text() == "any") {
    chat.require_call(type);
  } else if (type.text() == "none") {
    chat.forbid_calls();
  } else if (type.text() != "auto") {
    type.reject(R"("auto", "any", "tool" or "none")");
  }
}

openai::decoded_chat read_turns(const json::field& request) {
  openai::refuse_fields(request, unbuilt);
  chat_builder chat;
  if (const auto system = request.find("system")) {
    if (chat_content content = read_blocks(*system); !content.is_empty()) {
      chat.add("system", std::move(content));
    }
  }
  const json::field messages = request.require("messages");
  if (!messages.first_item()) {
    messages.reject("an array of at least one message");
  }
  for (const json::field& message : messages.items(openai::max_messages)) {
    add_turn(chat, message);
  }
  if (const auto tools = request.find("tools")) {
    add_tools(chat, *tools);
  }
  if (const auto choice = request.find("tool_choice")) {
    choose_tools(chat, *choice);
  }
  const std::optional<json::field> thinking = request.find("thinking");
  chat.set_thinking(thinking && thinking->require("type").text() != "disabled");

  engine::chat_prompt prompt = chat.prompt();
  prompt.continue_final_message = chat.ends_with_answer();
  prompt.add_generation_prompt = !prompt.continue_final_message;
  return {std::move(prompt), chat.wishes()};
}

} // namespace

decoded_completion decode_request(std::string body) {
  const json::document document(std::move(body));
  const json::field request = document.root();
  decoded_completion decoded = openai::read_fields_of_one_choice(request);
  if (const auto stop = request.find("stop_sequences")) {
    decoded.request.stop_strings = openai::read_stop_strings(*stop);
  }
  openai::decoded_chat chat = read_turns(request);
  decoded.request.prompts.emplace_back(std::move(chat.prompt));
  decoded.request.tools = std::move(chat.tools);
  const std::optional<json::field> output = request.find("output_config");
  decoded.request.format = openai::read_format(
      output && output->find("format") ? output->find("format") : request.find("output_format"));
  decoded.make_encoder = [is_streamed = decoded.stream](const reply_identity& identity) {
    return make_encoder(identity, is_streamed);
  };
  return decoded;
}

count_request decode_count(std::string body) {
  const json::document document(std::move(body));
  return {openai::read_model(document.root()), read_turns(document.root()).prompt};
}

} // namespace troupe::transport::anthropic
