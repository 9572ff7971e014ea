#include "transport/openai/tool_fields.hpp"

#include <vector>

#include "transport/openai/shared_fields.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::openai {
namespace {

json::field function_in(const json::field& tool) {
  if (const auto type = tool.find("type"); type && type->text() != "function") {
    refuse_unbuilt(*type, R"(send only tools of the type "function")");
  }
  return tool.find("function").value_or(tool);
}

void read_mode(const json::field& mode, chat_builder& chat) {
  if (mode.text() == "required") {
    chat.require_call(mode);
  } else if (mode.text() == "none") {
    chat.forbid_calls();
  } else if (mode.text() != "auto") {
    mode.reject(R"("none", "auto" or "required")");
  }
}

void read_tool_choice(const json::field& choice, chat_builder& chat) {
  if (choice.type() == json::kind::string) {
    read_mode(choice, chat);
    return;
  }
  if (choice.require("type").text() != "allowed_tools") {
    chat.allow_only({function_in(choice).require("name")});
    chat.require_call(choice);
    chat.allow_several_calls(false);
    return;
  }
  const json::field allowed = choice.find("allowed_tools").value_or(choice);
  std::vector<json::field> names;
  for (const json::field& tool : allowed.require("tools").items(max_tools)) {
    names.push_back(function_in(tool).require("name"));
  }
  chat.allow_only(names);
  read_mode(allowed.require("mode"), chat);
}

} // namespace

void read_tools(const json::field& request, chat_builder& chat) {
  if (const auto tools = request.find("tools")) {
    for (const json::field& tool : tools->items(max_tools)) {
      const json::field function = function_in(tool);
      chat.add_tool({function.require("name"), function.find("description"),
                     function.find("parameters"), read_flag(function, "strict")});
    }
  }
  chat.allow_several_calls(read_flag(request, "parallel_tool_calls", true));
  if (const auto choice = request.find("tool_choice")) {
    read_tool_choice(*choice, chat);
  }
}

std::string read_arguments(const std::optional<json::field>& arguments) {
  if (!arguments) {
    return {};
  }
  return arguments->type() == json::kind::string ? std::string(arguments->text())
                                                 : arguments->dump();
}

} // namespace troupe::transport::openai
