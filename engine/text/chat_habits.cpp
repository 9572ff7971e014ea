#include "engine/text/chat_habits.hpp"

#include <string>

#include "engine/text/chat_template.hpp"
#include "engine/text/tokenizer/tokenizer.hpp"

namespace troupe::engine {
namespace {

constexpr const char* sample_tools = R"([{"type": "function", "function": {
  "name": "sample_tool", "description": "A tool.", "parameters": {"type": "object",
  "properties": {"key": {"type": "string", "description": "A key."}}, "required": ["key"]}}}])";

constexpr const char* sample_call = R"([{"role": "user", "content": "Hello"},
  {"role": "assistant", "content": "", "tool_calls": [{"id": "abcdefghi", "type": "function",
   "function": {"name": "sample_tool", "arguments": {"key": "sample_value"}}}]},
  {"role": "tool", "tool_call_id": "abcdefghi", "name": "sample_tool", "content": "Done"}])";

constexpr const char* sample_thought = R"([{"role": "user", "content": "Hello"},
  {"role": "assistant", "reasoning_content": "Hmm", "content": "Hello"}])";

/// Empty if the template refuses.
std::string sample_of(const chat_template& chat, const chat_input& input) {
  try {
    return chat.render(input);
  } catch (const text_error&) {
    return {};
  }
}

call_format find_call_format(const chat_template& chat) {
  const std::string text = sample_of(chat, {.messages = sample_call, .tools = sample_tools});
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  if (!has(R"({"key": "sample_value"})")) {
    return call_format::taught;
  }
  if (has(marks::mistral_calls)) {
    return has(marks::mistral_arguments) ? call_format::mistral_named : call_format::mistral_list;
  }
  if (has(marks::open_call)) {
    return call_format::hermes;
  }
  return has(R"({"name": "sample_tool", "parameters": {"key")") ? call_format::llama3
                                                                : call_format::taught;
}

} // namespace

std::string_view opener_of(call_format format) {
  switch (format) {
    case call_format::hermes:
    case call_format::taught:
      return marks::open_call;
    case call_format::mistral_list:
    case call_format::mistral_named:
      return marks::mistral_calls;
    case call_format::llama3:
      break;
  }
  return {};
}

chat_habits find_habits(const chat_template& chat, const tokenizer& words) {
  const std::string thought = sample_of(chat, {.messages = sample_thought});
  return {.calls = find_call_format(chat),
          .reasons = words.find(marks::close_thought).has_value() ||
                     thought.find(marks::open_thought) != std::string::npos};
}

} // namespace troupe::engine
