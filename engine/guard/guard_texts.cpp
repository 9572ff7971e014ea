#include "engine/guard/guard_texts.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/types/request_error.hpp"

namespace troupe::engine {
namespace {

/// As tokens, this much still fits in one job.
constexpr std::size_t most_guarded_bytes = std::size_t{2} << 20U;
constexpr std::size_t bytes_for_framing = 4;

std::string without_picture_marks(std::string text) {
  for (const std::string_view mark : {image_mark, video_mark}) {
    for (std::size_t place = 0; (place = text.find(mark, place)) != std::string::npos;) {
      text.replace(place, mark.size(), mark.size(), ' ');
    }
  }
  return text;
}

/// The words in a value, for a classifier that has never seen JSON. Those that only give the
/// request its shape are left out.
void append_words(const nlohmann::json& value, std::string& words) {
  constexpr std::array<std::string_view, 12> shaping{
      "arguments",  "description", "function", "id",           "name",       "object",
      "parameters", "properties",  "required", "tool_call_id", "tool_calls", "type"};
  const auto append = [&](const std::string& word) {
    if (std::ranges::count(shaping, word) == 0) {
      words.append(words.empty() ? "" : " ").append(word);
    }
  };
  // A stack, since a client chooses how deep it is.
  std::vector<const nlohmann::json*> open{&value};
  while (!open.empty()) {
    const nlohmann::json& next = *open.back();
    open.pop_back();
    if (next.is_string()) {
      append(next.get_ref<const std::string&>());
    } else if (next.is_structured()) {
      for (const auto& item : next.items()) {
        if (next.is_object()) {
          append(item.key());
        }
        open.push_back(&item.value());
      }
    }
  }
}

void add_chat_texts(const chat_prompt& chat, std::vector<std::string>& texts) {
  for (nlohmann::json& message : nlohmann::json::parse(chat.messages)) {
    for (const char* key : {"content", "reasoning_content"}) {
      texts.push_back(without_picture_marks(message.value(key, "")));
      message.erase(key);
    }
    message.erase("role");
    append_words(message, texts.emplace_back());
  }
  for (const nlohmann::json& tool : nlohmann::json::parse(chat.tools.empty() ? "[]" : chat.tools)) {
    append_words(tool, texts.emplace_back());
  }
  // Their names mean something only to a template, which writes no others.
  for (const nlohmann::json& variable :
       nlohmann::json::parse(chat.variables.empty() ? "{}" : chat.variables)) {
    append_words(variable, texts.emplace_back());
  }
}

} // namespace

std::vector<std::string> texts_to_guard(const completion_request& request,
                                        const completion_planner& planner) {
  std::vector<std::string> texts;
  for (const prompt_source& prompt : request.prompts) {
    if (const auto* chat = std::get_if<chat_prompt>(&prompt)) {
      add_chat_texts(*chat, texts);
    } else if (const auto* plain = std::get_if<text_prompt>(&prompt)) {
      texts.push_back(plain->text);
    } else {
      texts.push_back(planner.detokenize(std::get<token_prompt>(prompt)));
    }
  }
  std::erase(texts, "");
  // A template may drop most of a chat, so that it fits the context says nothing of this.
  std::size_t bytes = 0;
  for (const std::string& text : texts) {
    bytes += text.size() + bytes_for_framing;
  }
  if (bytes > most_guarded_bytes) {
    throw request_error(
        request_fault::invalid, "",
        fmt::format("The request has {} bytes of text, and the guards of this model "
                    "read at most {}; shorten it.",
                    bytes, most_guarded_bytes));
  }
  return texts;
}

} // namespace troupe::engine
