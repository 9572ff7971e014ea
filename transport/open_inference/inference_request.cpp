#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "engine/types/elements.hpp"
#include "engine/types/rows.hpp"
#include "transport/http/charset.hpp"
#include "transport/open_inference/datatypes.hpp"
#include "transport/open_inference/inference.hpp"
#include "transport/open_inference/sent_tensor.hpp"
#include "transport/tensors/arrays.hpp"
#include "transport/tensors/json_tree.hpp"
#include "transport/tensors/params.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/table_typing.hpp"

namespace troupe::transport::open_inference {
namespace {

using engine::field_spec;
using engine::prediction_request;
using tensors::refuse;
using tensors::shown;
using tensors::value;

constexpr std::size_t max_tensors = 4096;

/// Triton's extensions that would change the answer.
constexpr std::array<std::string_view, 3> unbuilt_parameters{"classification", "sequence_id",
                                                             "shared_memory_region"};

value parameters_of(const value& owner) {
  const value parameters = owner["parameters"];
  if (!parameters.is_null() && !parameters.is_object()) {
    refuse(R"("parameters" must be an object, but is {}.)", shown(parameters));
  }
  for (const std::string_view name : unbuilt_parameters) {
    if (!parameters[name].is_null() && parameters[name].text() != "0") {
      throw engine::request_error(
          engine::request_fault::unsupported, std::string(name),
          fmt::format(R"(The parameter "{}" is not supported; leave it out.)", name));
    }
  }
  return parameters;
}

bool flag_in(const value& parameters, std::string_view name, bool otherwise) {
  const value flag = parameters[name];
  if (!flag.is_null() && flag.kind() != tensors::value_kind::boolean) {
    refuse(R"(The parameter "{}" must be true or false, but is {}.)", name, shown(flag));
  }
  return flag.is_null() ? otherwise : flag.text() == "true";
}

std::span<const value> tensor_list(const value& root, std::string_view key) {
  const value list = root[key];
  if ((!list.is_null() && !list.is_array()) || list.items().size() > max_tensors) {
    refuse(R"("{}" must be a list of up to {} tensors, but is {}.)", key, max_tensors, shown(list));
  }
  if (list.items().size() > 1) {
    std::set<std::string_view> names;
    for (const value& each : list.items()) {
      if (const value name = each["name"]; !name.is_null() && !names.insert(name.text()).second) {
        refuse(R"("{}" has {} twice; remove one.)", key, shown(name));
      }
    }
  }
  return list.items();
}

reply_options read_reply_options(const value& root, const value& parameters) {
  reply_options options{.is_binary = flag_in(parameters, "binary_data_output", false)};
  if (const value id = root["id"]; !id.is_null()) {
    if (id.kind() != tensors::value_kind::string) {
      refuse(R"("id" must be a string, but is {}.)", shown(id));
    }
    options.id = id.text();
  }
  for (const value& output : tensor_list(root, "outputs")) {
    const value name = output["name"];
    if (name.kind() != tensors::value_kind::string) {
      refuse(R"(Each output must be an object with a "name", but one is {}.)", shown(output));
    }
    options.outputs.push_back({std::string(name.text()),
                               flag_in(parameters_of(output), "binary_data", options.is_binary)});
  }
  return options;
}

std::vector<sent_tensor> read_sent(const value& root, std::string_view binary) {
  std::vector<sent_tensor> sent;
  for (const value& input : tensor_list(root, "inputs")) {
    parameters_of(input);
    sent.emplace_back(input, binary);
  }
  if (sent.empty()) {
    refuse(R"(The body must be an object with a list of "inputs", but is {}.)", shown(root));
  }
  if (!binary.empty()) {
    refuse(R"(The body has {} that no input's "binary_data_size" accounts for.)",
           tensors::counted(binary.size(), "byte"));
  }
  return sent;
}

/// Inputs that the model knows by position go in the order sent, unless they have the names that
/// its metadata gives them.
void order_by_wire_names(std::vector<sent_tensor>& sent) {
  for (std::size_t position = 0; position < sent.size(); ++position) {
    const auto named =
        std::ranges::find(sent, wire_name("", "input", position), &sent_tensor::name);
    if (named != sent.end()) {
      std::swap(sent[position], *named);
    }
  }
}

prediction_request as_arrays(std::vector<sent_tensor>& sent, std::span<const field_spec> fields) {
  const bool has_names = fields.empty() || !fields[0].name.empty();
  for (std::size_t index = 0; index < sent.size(); ++index) {
    if (has_names ? std::ranges::count(fields, sent[index].name(), &field_spec::name) == 0
                  : index >= fields.size()) {
      refuse("The model has no input {}; it has {}.", shown(sent[index].name()),
             has_names ? tensors::listed(fields) : tensors::counted(fields.size(), "input"));
    }
  }
  prediction_request request;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const field_spec& field = fields[index];
    const auto found = has_names ? std::ranges::find(sent, field.name, &sent_tensor::name)
                                 : sent.begin() + std::min(index, sent.size());
    if (found != sent.end()) {
      request.inputs.push_back(found->read_as(field));
    } else if (field.is_required) {
      refuse("The model also needs the input {}.", shown(wire_name(field.name, "input", index)));
    }
  }
  return request;
}

/// A single input goes to the model as an array, and several as a dictionary of them.
prediction_request as_sent(std::vector<sent_tensor>& sent) {
  prediction_request request;
  for (sent_tensor& input : sent) {
    request.inputs.push_back(input.read_as(
        {.name = std::string(sent.size() > 1 ? input.name() : ""), .type = input.natural_type()}));
  }
  return request;
}

/// Each input is a column, or a single matrix is all of them.
tensors::table as_table(std::vector<sent_tensor>& sent, std::span<const field_spec> fields) {
  const std::uint64_t rows = sent[0].shape().empty() ? 1 : sent[0].shape()[0];
  if (sent.size() == 1 && sent[0].shape().size() == 2 && fields.size() > 1 &&
      std::ranges::count(fields, sent[0].name(), &field_spec::name) == 0) {
    tensors::check_table_size(rows, sent[0].shape()[1]);
    const std::span<const value> cells = sent[0].cells();
    return {.width = sent[0].shape()[1], .cells = {cells.begin(), cells.end()}};
  }
  tensors::check_table_size(rows, sent.size());
  for (sent_tensor& input : sent) {
    const std::vector<std::uint64_t>& shape = input.shape();
    if (shape.size() > 2 || (shape.empty() ? 1 : shape[0]) != rows || input.cells().size() < rows) {
      refuse("{} has the shape {}, but each column of this table must have [{}].",
             tensors::input_subject(input.name()), engine::shape_text(shape), rows);
    }
  }
  tensors::table columns{.width = sent.size(), .cells = std::vector<value>(rows * sent.size())};
  for (sent_tensor& input : sent) {
    const std::span<const value> cells = input.cells();
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t width = cells.size() / rows;
      columns.cells[row * columns.width + columns.names.size()] =
          width == 1 ? cells[row] : value(cells.subspan(row * width, width));
    }
    columns.names.push_back(input.name());
  }
  return columns;
}

prediction_request type_inputs(std::vector<sent_tensor> sent,
                               const std::optional<engine::data_spec>& inputs) {
  if (!inputs) {
    return as_sent(sent);
  }
  const bool is_positional = !inputs->fields.empty() && inputs->fields[0].name.empty();
  if (is_positional) {
    order_by_wire_names(sent);
  }
  if (inputs->layout == engine::data_layout::arrays) {
    return as_arrays(sent, inputs->fields);
  }
  tensors::table columns = as_table(sent, inputs->fields);
  if (is_positional) {
    columns.names.clear();
  }
  return tensors::type_table(columns, inputs);
}

std::size_t json_size(std::string_view header, std::size_t body_size) {
  const std::optional<tensors::whole_number> size = tensors::whole_number_of(header);
  if (!size || size->is_negative || size->size == 0 || size->size > body_size) {
    refuse(
        "Inference-Header-Content-Length is {}, but must count the JSON at the start of the "
        "body: from 1 to {} bytes.",
        shown(header), body_size);
  }
  return size->size;
}

} // namespace

decoded_inference decode_inference(std::string body, std::optional<std::string_view> json_length,
                                   const engine::signature& model) {
  std::string_view binary;
  std::string text;
  if (json_length) {
    text = body.substr(0, json_size(*json_length, body.size()));
    binary = std::string_view(body).substr(text.size());
  } else {
    text = http::to_utf8(std::move(body), "");
  }
  const tensors::json_tree tree(std::move(text));
  const value parameters = parameters_of(tree.root());
  decoded_inference decoded{.request = type_inputs(read_sent(tree.root(), binary), model.inputs),
                            .reply = read_reply_options(tree.root(), parameters)};
  if (engine::row_count(decoded.request) == 0) {
    refuse("The request has no rows; send at least one.");
  }
  decoded.request.params = tensors::read_params(parameters, model.params);
  return decoded;
}

} // namespace troupe::transport::open_inference
