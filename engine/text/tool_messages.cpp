#include "engine/text/tool_messages.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "engine/text/jinja/operators.hpp"
#include "engine/text/jinja/printing.hpp"

namespace troupe::engine {
namespace {

jinja::list calls_of(const jinja::value& message) {
  const jinja::value calls = jinja::subscript(message, "tool_calls");
  return calls.is_list() ? calls.items() : jinja::list();
}

std::string text_at(const jinja::value& message, const char* name) {
  return jinja::to_text(jinja::subscript(message, name));
}

bool is_tool_result(const jinja::value& message) {
  return text_at(message, "role") == "tool";
}

std::string lesson_about(const jinja::list& tools) {
  std::string lesson = "You can call these tools:\n";
  for (const jinja::value& tool : tools) {
    lesson += jinja::to_json(jinja::subscript(tool, "function"), {}) + '\n';
  }
  return lesson + fmt::format(
                      "To call one, write:\n{}\n{}\n{}\nIts result then follows in a "
                      "<tool_response>.",
                      marks::open_call, R"({"name": "its name", "arguments": {...}})",
                      marks::close_call);
}

jinja::value with_calls_as_text(const jinja::value& message) {
  std::string text = text_at(message, "content");
  for (const jinja::value& call : calls_of(message)) {
    text += fmt::format("{}{}\n{}\n{}", text.empty() ? "" : "\n", marks::open_call,
                        jinja::to_json(jinja::subscript(call, "function"), {}), marks::close_call);
  }
  return jinja::dict{{"role", "assistant"}, {"content", std::move(text)}};
}

// Many templates want the user and the assistant to take turns, and some refuse a system message.
jinja::list as_plain_text(const jinja::list& messages, const jinja::list& tools) {
  jinja::list plain;
  for (auto next = messages.begin(); next != messages.end();) {
    if (!is_tool_result(*next)) {
      plain.push_back(calls_of(*next).empty() ? *next : with_calls_as_text(*next));
      ++next;
      continue;
    }
    std::string text;
    for (; next != messages.end() && is_tool_result(*next); ++next) {
      text += fmt::format("{}<tool_response>\n{}\n</tool_response>", text.empty() ? "" : "\n",
                          text_at(*next, "content"));
    }
    if (next != messages.end() && text_at(*next, "role") == "user") {
      text += '\n' + text_at(*next++, "content");
    }
    plain.emplace_back(jinja::dict{{"role", "user"}, {"content", std::move(text)}});
  }
  if (!tools.empty()) {
    plain.front() = jinja::with_field(
        plain.front(), "content", lesson_about(tools) + "\n\n" + text_at(plain.front(), "content"));
  }
  return plain;
}

jinja::list with_one_call_each(const jinja::list& messages) {
  jinja::list split;
  for (const jinja::value& message : messages) {
    const jinja::list calls = calls_of(message);
    if (calls.empty()) {
      split.push_back(message);
    }
    for (const jinja::value& call : calls) {
      split.push_back(jinja::with_field(message, "tool_calls", jinja::list{call}));
    }
  }
  return split;
}

/// Mistral's templates count no result as a turn, and so refuse a user's turn right after one.
jinja::list with_remarks_in_results(const jinja::list& messages) {
  jinja::list joined;
  bool follows_result = false;
  for (const jinja::value& message : messages) {
    if (follows_result && text_at(message, "role") == "user") {
      joined.back() = jinja::with_field(
          joined.back(), "content",
          text_at(joined.back(), "content") + "\n\n" + text_at(message, "content"));
    } else {
      joined.push_back(message);
    }
    follows_result = is_tool_result(message);
  }
  return joined;
}

/// Mistral's templates take only ids of nine letters and digits.
jinja::list with_short_ids(jinja::list messages) {
  std::map<std::string, std::size_t> numbers;
  const auto shortened = [&](const jinja::value& holder, const char* name) {
    const auto entry = numbers.try_emplace(text_at(holder, name), numbers.size()).first;
    return jinja::with_field(holder, name, fmt::format("c{:08}", entry->second));
  };
  for (jinja::value& message : messages) {
    if (jinja::list calls = calls_of(message); !calls.empty()) {
      std::ranges::transform(calls, calls.begin(),
                             [&](const jinja::value& call) { return shortened(call, "id"); });
      message = jinja::with_field(message, "tool_calls", std::move(calls));
    } else if (is_tool_result(message)) {
      message = shortened(message, "tool_call_id");
    }
  }
  return messages;
}

} // namespace

jinja::list fit_to_format(jinja::list messages, const jinja::list& tools, call_format format) {
  switch (format) {
    case call_format::taught:
      return as_plain_text(messages, tools);
    case call_format::llama3:
      return with_one_call_each(messages);
    case call_format::mistral_list:
    case call_format::mistral_named:
      return with_short_ids(with_remarks_in_results(messages));
    case call_format::hermes:
      break;
  }
  return messages;
}

} // namespace troupe::engine
