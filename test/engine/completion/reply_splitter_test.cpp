#include <catch2/catch.hpp>

#include "engine/completion/reply_splitter.hpp"

namespace troupe::engine {
namespace {

/// As "reasoning|answer|name(arguments)...", from pieces of that size.
std::string parts_of(const reply_markup& markup, std::string_view text, std::size_t piece) {
  reply_splitter splitter(markup);
  std::string reasoning;
  std::string answer;
  std::string calls;
  for (std::size_t start = 0; start <= text.size() + piece; start += piece) {
    choice_delta delta;
    if (start < text.size()) {
      splitter.push(text.substr(start, piece), delta);
    } else {
      splitter.finish(delta);
    }
    reasoning += delta.reasoning;
    answer += delta.text;
    for (const call_delta& call : delta.calls) {
      calls += (call.name.empty() ? "" : "|" + call.name + " ") + call.arguments;
    }
  }
  return reasoning + '|' + answer + calls;
}

void check_parts(const reply_markup& markup, std::string_view text, std::string_view parts) {
  for (const std::size_t piece : {1, 2, 7, 1000}) {
    CAPTURE(text, piece);
    CHECK(parts_of(markup, text, piece) == parts);
  }
}

TEST_CASE("reasoning is parted from the answer") {
  const reply_markup possible{.thought = thought_state::possible};
  check_parts(possible, "<think>\na < b\n</think>\n\nYes", "a < b|Yes");
  check_parts(possible, " <think>cut off </thi", "cut off </thi|");
  check_parts(possible, " <thin ice <think>", "| <thin ice <think>");
  check_parts(possible, "<think></think>", "|");
  check_parts({.thought = thought_state::begun}, "\nHm <</think> So ", "Hm <|So ");
  check_parts({}, "<think>a</think><tool_call>{}", "|<think>a</think><tool_call>{}");
}

TEST_CASE("calls of the Hermes format are found") {
  reply_markup markup{thought_state::possible, call_format::hermes, {"f", "g"}};
  const std::string two =
      "<tool_call>\n"
      R"({"name": "f", "arguments": {"a": "}\"\\", "name": [1]}})"
      "\n</tool_call>\n<tool_call>"
      R"({"arguments": {"b": {}}, "name": "other"}</tool_call>)";
  check_parts(markup, "<think>Hm</think>Let me see.\n" + two,
              R"(Hm|Let me see.|f {"a": "}\"\\", "name": [1]}|other {"b": {}})");
  check_parts(markup, R"(<tool_call>{"name": "f"}</tool_call> Done)", "|Done|f {}");
  check_parts(markup, R"(<tool_call>{"name":"f","arguments":"{\"a\":1}"})", R"(||f {"a":1})");
  check_parts(markup, R"(<tool_call>{"name": "f", "arguments": {"a": )", R"(||f {"a": )");
  for (const std::string text : {"a <tool_call> is {this}", "<tool_call>{\"a\": 1} b", "a <tool",
                                 "<tool_call>{\"na", "a \n"}) {
    check_parts(markup, text, '|' + text);
  }
  markup.allows_several_calls = false;
  check_parts(markup, two, R"(||f {"a": "}\"\\", "name": [1]})");
}

TEST_CASE("a call that is cut off before its name leaves no markup in the answer") {
  const reply_markup markup{.format = call_format::hermes, .tools = {"f"}};
  for (const std::string_view text : {"So\n<tool_call>", "So<tool_call>\n{\"name\": \"f"}) {
    reply_splitter splitter(markup);
    choice_delta delta;
    splitter.push(text, delta);
    splitter.cut_off();
    splitter.finish(delta);
    CHECK(delta.text == "So");
    CHECK(delta.calls.empty());
  }
}

TEST_CASE("a reply in Llama 3's format is a call only if it names a tool") {
  const reply_markup markup{.format = call_format::llama3, .tools = {"f"}};
  check_parts(markup, R"( {"name": "f", "parameters": {"a": 1}}; {"name": "f", "parameters": {}})",
              R"(||f {"a": 1}|f {})");
  for (const std::string text :
       {R"({"name": "Ann", "age": 3})", R"({"age": 3, "name": "f"})", R"(See {"name": "f"})"}) {
    check_parts(markup, text, '|' + text);
  }
}

TEST_CASE("both of Mistral's formats are read") {
  const reply_markup markup{.format = call_format::mistral_list, .tools = {"f"}};
  check_parts(markup, R"([TOOL_CALLS] [{"name": "f", "arguments": {"a": [1]}}, {"name": "g"}])",
              R"(||f {"a": [1]}|g {})");
  check_parts(markup, R"(So[TOOL_CALLS]f[ARGS]{"name": 1}[TOOL_CALLS]g[CALL_ID]abc[ARGS]{})",
              R"(|So|f {"name": 1}|g {})");
}

} // namespace
} // namespace troupe::engine
