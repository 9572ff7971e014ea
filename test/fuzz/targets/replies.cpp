#include <tuple>

#include "engine/completion/reply_splitter.hpp"
#include "engine/types/invariant.hpp"
#include "test/fuzz/targets/target.hpp"

namespace troupe::fuzz {
namespace {

/// The reasoning, the answer and each call's name and arguments, as a client puts them together.
auto split_in_pieces(const engine::reply_markup& markup, std::string_view text, std::size_t piece) {
  std::string reasoning;
  std::string answer;
  std::vector<std::pair<std::string, std::string>> calls;
  engine::reply_splitter splitter(markup);
  for (std::size_t start = 0; start <= text.size(); start += piece) {
    engine::choice_delta delta;
    splitter.push(text.substr(start, piece), delta);
    if (start + piece > text.size()) {
      splitter.finish(delta);
    }
    reasoning += delta.reasoning;
    answer += delta.text;
    for (const engine::call_delta& call : delta.calls) {
      if (!call.name.empty()) {
        calls.emplace_back(call.name, "");
      }
      invariant(call.index + 1 == calls.size(), "a call is named first, and ends before the next");
      calls.back().second += call.arguments;
    }
  }
  return std::tuple(reasoning, answer, calls);
}

/// What a model writes is never refused, so it counts as accepted if it has a call.
bool feed_replies(std::string_view bytes) {
  constexpr auto formats = static_cast<std::size_t>(engine::call_format::mistral_named) + 1;
  const engine::reply_markup markup{
      .thought = static_cast<engine::thought_state>(take_choice(bytes, 3)),
      .format = static_cast<engine::call_format>(take_choice(bytes, formats)),
      .tools = {"f"},
      .allows_several_calls = take_choice(bytes, 2) == 1};
  const auto whole = split_in_pieces(markup, bytes, bytes.size() + 1);
  invariant(
      split_in_pieces(markup, bytes, 1) == whole && split_in_pieces(markup, bytes, 7) == whole,
      "how a reply is cut into pieces changes nothing");
  return !std::get<2>(whole).empty();
}

std::vector<std::string> replies_seeds() {
  using namespace std::string_literals;
  return {
      "\1\0\1"s + R"( <think>a <b</think> c <tool_call>{"name": "f", "arguments": {"a": "}\""}})" +
          R"(</tool_call> <tool_call>{"arguments": {"b": [{}]}, "name": "g"}</tool_call>)",
      "\2\1\0"s + R"(a</think><tool_call>{"name": "f"}</tool_call> b)",
      "\0\2\1"s + R"( {"name": "f", "parameters": {"a": 1}}; {"name": "f", "parameters": "{}"})",
      "\0\3\1"s + R"(a[TOOL_CALLS][{"name": "f", "arguments": {}}, {"name": "\u0066"}])",
      "\0\4\1"s + R"([TOOL_CALLS]f[CALL_ID]1[ARGS]{"a": null}[TOOL_CALLS]g[ARGS]{})",
  };
}

} // namespace

constinit const target replies{"replies", feed_replies, replies_seeds};

} // namespace troupe::fuzz
