#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace troupe::engine {

class chat_template;
class tokenizer;

/// How a model writes a call of a tool.
enum class call_format : std::uint8_t {
  /// `<tool_call>{"name": ..., "arguments": ...}</tool_call>`
  hermes,
  /// The same, for a template that has none of these formats: the prompt then explains it.
  taught,
  /// `{"name": ..., "parameters": ...}`, as the whole reply
  llama3,
  /// `[TOOL_CALLS][{"name": ..., "arguments": ...}]`
  mistral_list,
  /// `[TOOL_CALLS]name[ARGS]{...}`
  mistral_named,
};

namespace marks {

inline constexpr std::string_view open_thought = "<think>";
inline constexpr std::string_view close_thought = "</think>";
inline constexpr std::string_view open_call = "<tool_call>";
inline constexpr std::string_view close_call = "</tool_call>";
inline constexpr std::string_view mistral_calls = "[TOOL_CALLS]";
inline constexpr std::string_view mistral_id = "[CALL_ID]";
inline constexpr std::string_view mistral_arguments = "[ARGS]";

/// Where these are special tokens, they count as text all the same.
inline constexpr std::array all{open_thought,  close_thought, open_call,        close_call,
                                mistral_calls, mistral_id,    mistral_arguments};

} // namespace marks

/// What a call starts with. Empty if nothing but its JSON does.
std::string_view opener_of(call_format format);

struct chat_habits {
  call_format calls = call_format::taught;
  /// It may think aloud before it answers.
  bool reasons = false;
};

/// Has the template write a chat with a call and a thought, and looks at the result.
chat_habits find_habits(const chat_template& chat, const tokenizer& words);

} // namespace troupe::engine
