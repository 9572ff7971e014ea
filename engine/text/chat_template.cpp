#include "engine/text/chat_template.hpp"

#include <utility>

#include <fmt/core.h>

#include "engine/text/jinja/json_reader.hpp"
#include "engine/text/jinja/program.hpp"
#include "engine/text/jinja/strings.hpp"
#include "engine/text/tool_messages.hpp"
#include "engine/text/unicode.hpp"
#include "engine/types/picture.hpp"

namespace troupe::engine {
namespace {

using jinja::dict;
using jinja::list;
using jinja::value;

/// Put after the text to be continued, to find where the template wrote it. If its space is gone,
/// the template trims messages.
constexpr std::string_view end_mark = "TROUPE_OPEN_MESSAGE_ENDS_HERE ";

std::shared_ptr<const jinja::program> compile(std::string_view source) {
  // Its syntax tree takes tens of times as much. Real ones have a few kilobytes.
  constexpr std::size_t max_source_bytes = std::size_t{4} << 20U;
  if (source.size() > max_source_bytes) {
    throw text_error(fmt::format("the model's chat template has {} bytes, and the limit is {}",
                                 source.size(), max_source_bytes));
  }
  try {
    return std::make_shared<const jinja::program>(source);
  } catch (const jinja::error& failure) {
    throw text_error(fmt::format("the model's chat template does not parse ({})", failure.what()));
  }
}

/// Runs `read`, and blames its failure on the request's `field`.
auto reading(std::string_view field, const auto& read) {
  try {
    return read();
  } catch (const jinja::error& failure) {
    throw text_error(fmt::format("{}: {}", field, failure.what()));
  }
}

/// As in `transformers`, a null field is absent, and reasoning goes by each name that templates
/// use.
dict prepare_message(dict fields) {
  std::erase_if(fields, [](const auto& field) { return field.second.is_none(); });
  for (const char* name : {"reasoning_content", "thinking", "reasoning"}) {
    if (const value* found = jinja::find_named(fields, name)) {
      const value reasoning = *found;
      if (jinja::find_named(fields, "thinking") == nullptr) {
        fields.emplace(fields.begin(), "thinking", reasoning);
      }
      jinja::assign(fields, "reasoning_content", reasoning);
      break;
    }
  }
  return fields;
}

/// Marks the end of a string, or of the last text in a list of parts, which is put in `open_text`.
value mark_end(const value& content, std::string& open_text) {
  if (content.is_string()) {
    open_text = content.text();
    return open_text + std::string(end_mark);
  }
  list parts = content.is_list() ? content.items() : list();
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    if (const value text = jinja::subscript(*part, "text"); text.is_string()) {
      *part = jinja::with_field(*part, "text", mark_end(text, open_text));
      return parts;
    }
  }
  throw text_error("continue_final_message needs a last message with text in its content");
}

list in_parts(std::string_view text, content_form form) {
  list parts;
  do {
    const bool has_images = form == content_form::parts_with_images;
    if (has_images && text.starts_with(image_mark)) {
      parts.emplace_back(dict{{"type", "image"}});
    }
    const std::string_view words =
        text.substr(0, has_images ? text.find(image_mark, 1) : text.size());
    parts.emplace_back(dict{{"type", "text"}, {"text", std::string(words)}});
    text.remove_prefix(words.size());
  } while (!text.empty());
  return parts;
}

value read_messages(const chat_input& chat, const list& tools, std::string& open_text) {
  list messages = jinja::read_json(chat.messages).items();
  if (messages.empty()) {
    throw text_error("messages is empty; send at least one");
  }
  for (value& message : messages) {
    message = prepare_message(message.fields());
  }
  if (chat.calls) {
    messages = fit_to_format(std::move(messages), tools, *chat.calls);
  }
  for (value& message : messages) {
    if (const value content = jinja::subscript(message, "content");
        chat.contents != content_form::as_given && content.is_string()) {
      message = jinja::with_field(message, "content", in_parts(content.text(), chat.contents));
    }
  }
  if (chat.continue_final_message) {
    value& last = messages.back();
    last =
        jinja::with_field(last, "content", mark_end(jinja::subscript(last, "content"), open_text));
  }
  return messages;
}

std::string cut_at_mark(std::string text, std::string_view open_text) {
  const std::size_t mark = text.rfind(end_mark.substr(0, end_mark.size() - 1));
  if (mark == std::string::npos ||
      jinja::find_text(text, jinja::strip(open_text, {}, jinja::ends::both)) == std::string::npos) {
    throw text_error(
        "continue_final_message cannot be used: the chat template drops or rewrites the last "
        "message");
  }
  const bool trims = !std::string_view(text).substr(mark).starts_with(end_mark);
  text.resize(mark);
  if (trims) {
    text.resize(unicode::trim_end(text, jinja::is_space).size());
  }
  return text;
}

} // namespace

chat_template::chat_template(std::string_view source, std::map<std::string, std::string> tokens,
                             std::optional<std::string_view> tool_source)
    : program_(compile(source)),
      tool_program_(tool_source ? compile(*tool_source) : program_),
      tokens_(std::move(tokens)) {}

std::string chat_template::render(const chat_input& chat) const {
  if (chat.continue_final_message && chat.add_generation_prompt) {
    throw text_error("continue_final_message needs add_generation_prompt to be false");
  }
  const list tools = reading("tools", [&] {
    return chat.tools.empty() ? list() : list(jinja::read_json(chat.tools).items());
  });
  const bool shows_tools = !chat.tools.empty() && chat.calls != call_format::taught;
  std::string open_text;
  // The first of a name counts, so a request's variables can replace only those after them.
  dict variables;
  variables.emplace_back("add_generation_prompt", chat.add_generation_prompt);
  variables.emplace_back(
      "messages", reading("messages", [&] { return read_messages(chat, tools, open_text); }));
  if (shows_tools) {
    variables.emplace_back("tools", tools);
  }
  if (!chat.variables.empty()) {
    const dict further = reading("chat_template_kwargs", [&]() -> dict {
      return jinja::read_json(chat.variables).fields();
    });
    variables.insert(variables.end(), further.begin(), further.end());
  }
  variables.emplace_back("tools", nullptr);
  variables.emplace_back("documents", nullptr);
  variables.insert(variables.end(), tokens_.begin(), tokens_.end());

  const jinja::program& program = shows_tools ? *tool_program_ : *program_;
  std::string text;
  try {
    text =
        program.render(std::move(variables), chat.now.value_or(std::chrono::system_clock::now()));
  } catch (const jinja::refusal& refusal) {
    throw text_error(
        fmt::format("the model's chat template refuses this chat: {}", refusal.what()));
  } catch (const jinja::error& failure) {
    throw text_error(
        fmt::format("the model's chat template fails on this chat ({})", failure.what()));
  }
  if (chat.continue_final_message) {
    return cut_at_mark(std::move(text), open_text);
  }
  return text;
}

} // namespace troupe::engine
