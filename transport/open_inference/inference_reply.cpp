#include <algorithm>
#include <utility>

#include "engine/types/elements.hpp"
#include "transport/json/json_text.hpp"
#include "transport/open_inference/datatypes.hpp"
#include "transport/open_inference/inference.hpp"
#include "transport/tensors/cells.hpp"
#include "transport/tensors/python_json.hpp"
#include "transport/tensors/refusal.hpp"

namespace troupe::transport::open_inference {
namespace {

using engine::element_type;
using engine::tensor;

void append_json_data(std::string& out, const tensor& data, std::string_view name) {
  const std::uint64_t count = engine::element_count(data.shape).value_or(0);
  for (std::size_t position = 0; position < count; ++position) {
    out += position == 0 ? "" : ",";
    if (data.strings.empty() || std::ranges::binary_search(data.gaps, position)) {
      tensors::append_element(out, data, position);
    } else if (json::is_utf8(data.strings[position])) {
      json::append_quoted(out, data.strings[position]);
    } else {
      tensors::refuse(R"(Output {} is not text; ask for it with the parameter "binary_data".)",
                      tensors::shown(name));
    }
  }
}

void append_binary_data(std::string& out, const tensor& data, std::string_view name) {
  if (!data.gaps.empty() && !engine::is_floating(data.type)) {
    tensors::refuse(R"(Output {} has missing values, which only JSON can show; ask for it with )"
                    R"("binary_data": false.)",
                    tensors::shown(name));
  }
  const std::size_t start = out.size();
  out += data.numbers;
  if (!data.gaps.empty()) {
    tensor nan{.type = data.type};
    (void)tensors::append_cell(nan, {}, {});
    for (const std::uint64_t gap : data.gaps) {
      out.replace(start + gap * nan.numbers.size(), nan.numbers.size(), nan.numbers);
    }
  }
  for (const std::string& element : data.strings) {
    const auto size = static_cast<std::uint32_t>(element.size());
    out.append(reinterpret_cast<const char*>(&size), sizeof size).append(element);
  }
}

struct reply_parts {
  std::string text;
  std::string binary;
  bool has_binary = false;

  void add(const tensor& data, std::string_view name, bool is_binary) {
    json::append_separator(text);
    text += fmt::format(R"({{"name":{},"datatype":"{}","shape":{},)", json::quote(name),
                        datatype_of(data.type), engine::shape_text(data.shape));
    if (is_binary) {
      const std::size_t start = binary.size();
      append_binary_data(binary, data, name);
      text += fmt::format(R"("parameters":{{"binary_data_size":{}}}}})", binary.size() - start);
      has_binary = true;
    } else {
      text += R"("data":[)";
      append_json_data(text, data, name);
      text += "]}";
    }
  }
};

} // namespace

http::response encode_inference(const engine::prediction& answer, const reply_options& options,
                                std::string_view model_name) {
  std::vector<std::string> names;
  names.reserve(answer.outputs.size());
  for (const tensor& output : answer.outputs) {
    names.push_back(wire_name(output.name, "output", names.size()));
  }
  reply_parts reply{.text =
                        fmt::format(R"({{"model_name":{},{}"outputs":[)", json::quote(model_name),
                                    options.id ? R"("id":)" + json::quote(*options.id) + ',' : "")};
  for (std::size_t index = 0; options.outputs.empty() && index < names.size(); ++index) {
    reply.add(answer.outputs[index], names[index], options.is_binary);
  }
  for (const auto& [name, is_binary] : options.outputs) {
    auto found = std::ranges::find(names, name);
    // The metadata calls it that if the signature has no name for it, though the graph may.
    if (found == names.end() && names.size() == 1 && name == wire_name("", "output", 0)) {
      found = names.begin();
    }
    if (found == names.end()) {
      tensors::refuse("The model has no output {}; it has {}.", tensors::shown(name),
                      tensors::listed(std::vector<std::string_view>(names.begin(), names.end())));
    }
    reply.add(answer.outputs[found - names.begin()], name, is_binary);
  }
  reply.text += "]}";
  if (!reply.has_binary) {
    return http::json_response(std::move(reply.text));
  }
  return {.headers = {{"content-type", "application/octet-stream"},
                      {std::string(json_length_header), std::to_string(reply.text.size())}},
          .body = reply.text + reply.binary};
}

} // namespace troupe::transport::open_inference
