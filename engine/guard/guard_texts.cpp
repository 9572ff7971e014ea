#include "engine/guard/guard_texts.hpp"

#include <nlohmann/json.hpp>

namespace troupe::engine {
namespace {

std::string without_picture_marks(std::string text) {
  for (const std::string_view mark : {image_mark, video_mark}) {
    for (std::size_t place = 0; (place = text.find(mark, place)) != std::string::npos;) {
      text.replace(place, mark.size(), mark.size(), ' ');
    }
  }
  return text;
}

void add_message_texts(const nlohmann::json& message, std::vector<std::string>& texts) {
  for (const char* key : {"content", "reasoning_content"}) {
    texts.push_back(without_picture_marks(message.value(key, "")));
  }
  for (const nlohmann::json& call : message.value("tool_calls", nlohmann::json::array())) {
    const nlohmann::json& arguments = call.at("function").at("arguments");
    texts.push_back(arguments.is_string() ? arguments.get<std::string>() : arguments.dump());
  }
}

} // namespace

std::vector<std::string> texts_to_guard(const completion_request& request,
                                        const completion_planner& planner) {
  std::vector<std::string> texts;
  for (const prompt_source& prompt : request.prompts) {
    if (const auto* chat = std::get_if<chat_prompt>(&prompt)) {
      for (const nlohmann::json& message : nlohmann::json::parse(chat->messages)) {
        add_message_texts(message, texts);
      }
    } else if (const auto* plain = std::get_if<text_prompt>(&prompt)) {
      texts.push_back(plain->text);
    } else {
      texts.push_back(planner.detokenize(std::get<token_prompt>(prompt)));
    }
  }
  std::erase(texts, "");
  return texts;
}

} // namespace troupe::engine
