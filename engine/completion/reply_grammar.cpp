#include "engine/completion/reply_grammar.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "engine/schema/enforceable_schema.hpp"
#include "engine/types/request_error.hpp"

namespace troupe::engine {
namespace {

/// Of all schemas of a request together.
constexpr std::size_t max_schema_bytes = std::size_t{256} << 10U;
/// Each choice takes a copy to its worker.
constexpr std::size_t max_grammar_bytes = std::size_t{8} << 20U;

/// A format of XGrammar's structural tags, as JSON.
using rule = std::string;

std::string as_literal(std::string_view text) {
  return schema_node(text).dump();
}

rule exactly(std::string_view text) {
  return fmt::format(R"({{"type":"const_string","value":{}}})", as_literal(text));
}

rule matching(std::string_view pattern) {
  return fmt::format(R"({{"type":"regex","pattern":{}}})", as_literal(pattern));
}

rule text_without(std::string_view mark) {
  return fmt::format(R"({{"type":"any_text","excludes":[{}]}})",
                     mark.empty() ? "" : as_literal(mark));
}

rule in_order(const std::vector<rule>& parts) {
  return fmt::format(R"({{"type":"sequence","elements":[{}]}})", fmt::join(parts, ","));
}

rule one_of(const std::vector<rule>& options) {
  return fmt::format(R"({{"type":"or","elements":[{}]}})", fmt::join(options, ","));
}

rule perhaps(const rule& part) {
  return fmt::format(R"({{"type":"optional","content":{}}})", part);
}

rule repeated(const rule& part, std::string_view separator) {
  return fmt::format(R"({{"type":"plus","content":{}}})",
                     separator.empty() ? part : in_order({part, perhaps(exactly(separator))}));
}

// Unbounded, a model that is lost writes blanks until it runs out of tokens.
rule json_of(const std::string& schema) {
  return fmt::format(R"({{"type":"json_schema","max_whitespace_cnt":16,"json_schema":{}}})",
                     schema);
}

rule arguments_of(const callable_tool& tool) {
  try {
    return json_of(enforceable_schema(tool.parameters, "object"));
  } catch (const request_error& error) {
    if (tool.is_strict || error.fault() != request_fault::unsupported) {
      throw;
    }
    return json_of(enforceable_schema({"{}", ""}, "object"));
  }
}

rule call_of_any(const std::vector<callable_tool>& tools, call_format format) {
  std::vector<rule> calls;
  for (const callable_tool& tool : tools) {
    if (format == call_format::mistral_named) {
      calls.push_back(in_order(
          {exactly(fmt::format("{}{}", tool.name, marks::mistral_arguments)), arguments_of(tool)}));
    } else {
      const std::string head =
          fmt::format(R"({{"name": "{}", "{}": )", tool.name,
                      format == call_format::llama3 ? "parameters" : "arguments");
      calls.push_back(in_order({exactly(head), arguments_of(tool), exactly("}")}));
    }
  }
  return one_of(calls);
}

// The choice is ended after its first call if it may have no other.
rule calls_of_any(const std::vector<callable_tool>& tools, call_format format) {
  rule call = call_of_any(tools, format);
  const rule opener = exactly(opener_of(format));
  switch (format) {
    case call_format::hermes:
    case call_format::taught:
      return repeated(
          in_order({opener, exactly("\n"), call, exactly("\n"), exactly(marks::close_call)}), "\n");
    case call_format::mistral_list:
      return in_order({opener, matching(" ?\\["), repeated(call, ", "), exactly("]")});
    case call_format::mistral_named:
      return repeated(in_order({opener, call}), "");
    case call_format::llama3:
      break;
  }
  return call;
}

rule answer_for(const completion_request& request, call_format format) {
  const tool_wishes& tools = request.tools;
  if (tools.needs_call) {
    return calls_of_any(tools.callable, format);
  }
  if (request.format) {
    const rule json = json_of(enforceable_schema(*request.format));
    return tools.callable.empty() ? json : one_of({json, calls_of_any(tools.callable, format)});
  }
  const rule calls = calls_of_any(tools.callable, format);
  if (format == call_format::llama3) {
    return one_of({calls, in_order({matching("[^{ \\t\\r\\n]"), text_without("")})});
  }
  return in_order({text_without(opener_of(format)), perhaps(calls)});
}

void check_schema_bytes(const completion_request& request) {
  std::size_t bytes = request.format ? request.format->text.size() : 0;
  for (const callable_tool& tool : request.tools.callable) {
    bytes += tool.parameters.text.size();
  }
  if (bytes > max_schema_bytes) {
    throw request_error(request_fault::invalid, request.format ? request.format->field : "tools",
                        fmt::format("The schemas to enforce have {} bytes, over the limit of {}; "
                                    "send smaller ones.",
                                    bytes, max_schema_bytes));
  }
}

} // namespace

std::string reply_grammar(const completion_request& request, const reply_markup& markup) {
  if (!request.format && !request.tools.needs_call &&
      std::ranges::none_of(request.tools.callable, &callable_tool::is_strict)) {
    return {};
  }
  check_schema_bytes(request);
  const rule thought = in_order(
      {text_without(marks::close_thought), exactly(marks::close_thought), matching("\\n{0,2}")});
  std::vector<rule> parts;
  if (markup.thought == thought_state::begun) {
    parts.push_back(thought);
  } else if (markup.thought == thought_state::possible) {
    parts.push_back(perhaps(in_order({exactly(marks::open_thought), thought})));
  }
  // Many vocabularies have a space in each token that starts a text.
  parts.push_back(perhaps(exactly(" ")));
  parts.push_back(answer_for(request, markup.format));
  std::string grammar = fmt::format(R"({{"type":"structural_tag","format":{}}})", in_order(parts));
  if (const std::size_t bytes =
          grammar.size() * request.prompts.size() * request.choices_per_prompt;
      bytes > max_grammar_bytes) {
    throw request_error(
        request_fault::invalid, "n",
        fmt::format("The schemas come to {} bytes over all choices, and the limit is "
                    "{}; lower 'n', or send smaller ones.",
                    bytes, max_grammar_bytes));
  }
  return grammar;
}

} // namespace troupe::engine
