#include "engine/onnx/graph_file.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>
#include <simdjson.h>

#include "engine/model/files/mapped_file.hpp"
#include "engine/model/refusal.hpp"
#include "engine/onnx/message.hpp"
#include "engine/onnx/onnx_signature.hpp"
#include "engine/onnx/schema.hpp"

namespace troupe::engine {
namespace {

namespace schema = onnx_schema;

constexpr std::size_t max_graph_depth = 32;
constexpr std::size_t max_rank = 64;
constexpr std::size_t categories_kept = 8;

/// The attributes in which the operators of `ai.onnx.ml`, and TfIdfVectorizer, list their keys.
bool lists_categories(std::string_view attribute) {
  return attribute.starts_with("cats_") || attribute.starts_with("keys_") ||
         attribute.starts_with("pool_");
}

class graph_reader {
public:
  explicit graph_reader(const std::filesystem::path& file) : file_(file) {}

  onnx_graph read(std::string_view bytes) && {
    const protobuf_message<schema::model> model(bytes);
    const protobuf_message<schema::graph> graph(model.get(schema::model::graph));
    read_inputs(graph);
    read_outputs(graph);
    read_categories(graph);
    find_graph_data(graph, 0);
    for (const std::string_view function : model.all(schema::model::function)) {
      find_node_data(protobuf_message<schema::function>(function).all(schema::function::node), 0);
    }
    read_.data_files.assign(data_files_.begin(), data_files_.end());
    return std::move(read_);
  }

private:
  void read_inputs(const protobuf_message<schema::graph>& graph) {
    // Before IR version 4, every weight had to be listed as an input too.
    std::unordered_set<std::string_view> stored;
    for (const std::string_view weights : initializers_of(graph)) {
      stored.insert(
          protobuf_message<schema::stored_tensor>(weights).get(schema::stored_tensor::name));
    }
    std::unordered_set<std::string> seen;
    for (const std::string_view bytes : graph.all(schema::graph::input)) {
      const protobuf_message<schema::value_info> input(bytes);
      if (stored.contains(input.get(schema::value_info::name))) {
        continue;
      }
      read_input(input);
      if (const std::string& name = read_.inputs.back().name; !seen.insert(name).second) {
        refuse_file(file_, fmt::format("it has two inputs named `{}`; export the model again",
                                       abridged(name)));
      }
    }
  }

  void read_input(const protobuf_message<schema::value_info>& input) {
    field_spec field{.name = checked_name(input)};
    protobuf_message<schema::type> type(input.get(schema::value_info::type));
    if (const auto optional = type.find(schema::type::optional)) {
      field.is_required = false;
      type = protobuf_message<schema::type>(
          protobuf_message<schema::optional_type>(*optional).get(schema::optional_type::element));
    }
    const auto tensor_type = type.find(schema::type::tensor);
    if (!tensor_type) {
      refuse_file(file_, fmt::format("its input `{}` is not a tensor, and requests carry only "
                                     "tensors; export it with tensors in place of maps and "
                                     "sequences, or serve the original as an MLflow model",
                                     abridged(field.name)));
    }
    read_.takes_bfloat16.push_back(read_tensor_type(*tensor_type, field) == schema::bfloat16);
    read_.inputs.push_back(std::move(field));
  }

  void read_outputs(const protobuf_message<schema::graph>& graph) {
    std::unordered_set<std::string> seen;
    for (const std::string_view bytes : graph.all(schema::graph::output)) {
      const protobuf_message<schema::value_info> output(bytes);
      const protobuf_message<schema::type> type(output.get(schema::value_info::type));
      field_spec field{.name = checked_name(output), .type = element_type::json};
      if (const auto tensor_type = type.find(schema::type::tensor)) {
        read_tensor_type(*tensor_type, field);
      } else if (type.find(schema::type::sequence)) {
        field.shape = shape_spec(1);
      } else if (type.find(schema::type::map) || type.find(schema::type::optional)) {
        field.shape = shape_spec();
      } else {
        refuse_file(file_, fmt::format("its output `{}` is not declared as a tensor, a sequence "
                                       "or a map; run onnx.shape_inference on the model",
                                       abridged(field.name)));
      }
      if (seen.insert(field.name).second) {
        read_.outputs.push_back(std::move(field));
      }
    }
    if (read_.outputs.empty()) {
      refuse_file(file_, "it holds no ONNX graph with an output; export the model again");
    }
  }

  [[nodiscard]] std::string checked_name(const protobuf_message<schema::value_info>& value) const {
    const std::string_view name = value.get(schema::value_info::name);
    if (name.empty() || name.find('\0') != std::string_view::npos ||
        !simdjson::validate_utf8(name.data(), name.size())) {
      refuse_file(file_,
                  "the name of an input or output is empty or not text, so the file is "
                  "damaged; export or copy the model again");
    }
    return std::string(name);
  }

  /// Returns the element type's number.
  std::int64_t read_tensor_type(std::string_view bytes, field_spec& field) const {
    const protobuf_message<schema::tensor_type> type(bytes);
    const std::int64_t number = type.integer(schema::tensor_type::element).value_or(0);
    const std::optional<element_type> element = schema::element_numbered(number);
    if (!element) {
      refuse_file(file_, fmt::format("`{}` has ONNX element type {}, and requests carry only "
                                     "booleans, strings, integers of 8 bits or more and floats of "
                                     "16 or more; export it with a Cast to one of those",
                                     abridged(field.name), number));
    }
    field.type = *element;
    const auto shape = type.find(schema::tensor_type::shape);
    if (!shape) {
      return number;
    }
    const auto dimensions = protobuf_message<schema::shape>(*shape).all(schema::shape::dimension);
    if (dimensions.size() > max_rank) {
      refuse_file(file_, fmt::format("`{}` has {} dimensions, and the limit is {}",
                                     abridged(field.name), dimensions.size(), max_rank));
    }
    field.shape.emplace();
    for (const std::string_view dimension : dimensions) {
      const auto size =
          protobuf_message<schema::dimension>(dimension).integer(schema::dimension::size);
      // Some exporters write -1 for a free dimension.
      field.shape->push_back(size >= 0 ? std::optional<std::uint64_t>(size) : std::nullopt);
    }
    return number;
  }

  /// Nodes are stored in an order in which they can run, so one pass follows the inputs.
  void read_categories(const protobuf_message<schema::graph>& graph) {
    // Past this an encoder is too far from the inputs for its keys to say anything about them.
    constexpr std::size_t max_origins = 256;
    std::unordered_map<std::string_view, std::vector<std::size_t>> origins;
    for (std::size_t position = 0; position < read_.inputs.size(); ++position) {
      origins[read_.inputs[position].name] = {position};
    }
    for (const std::string_view bytes : graph.all(schema::graph::node)) {
      const protobuf_message<schema::node> node(bytes);
      std::vector<std::size_t> reaching;
      for (const std::string_view operand : node.all(schema::node::input)) {
        for (const std::size_t origin : origins[operand]) {
          if (reaching.size() < max_origins && std::ranges::count(reaching, origin) == 0) {
            reaching.push_back(origin);
          }
        }
      }
      for (const std::string_view attribute : node.all(schema::node::attribute)) {
        note_categories(protobuf_message<schema::attribute>(attribute), reaching);
      }
      for (const std::string_view result : node.all(schema::node::output)) {
        origins[result] = reaching;
      }
    }
  }

  void note_categories(const protobuf_message<schema::attribute>& attribute,
                       const std::vector<std::size_t>& inputs) {
    if (inputs.empty() || !lists_categories(attribute.get(schema::attribute::name))) {
      return;
    }
    auto texts = attribute.all(schema::attribute::texts);
    auto integers = attribute.integers(schema::attribute::integers);
    texts.resize(std::min(texts.size(), categories_kept));
    integers.resize(std::min(integers.size(), categories_kept));
    if (texts.empty() != integers.empty()) {
      read_.categories.push_back({inputs, {texts.begin(), texts.end()}, std::move(integers)});
    }
  }

  static std::vector<std::string_view> initializers_of(
      const protobuf_message<schema::graph>& graph) {
    std::vector<std::string_view> found = graph.all(schema::graph::initializer);
    for (const std::string_view bytes : graph.all(schema::graph::sparse_initializer)) {
      const protobuf_message<schema::sparse_tensor> sparse(bytes);
      found.push_back(sparse.get(schema::sparse_tensor::values));
      found.push_back(sparse.get(schema::sparse_tensor::indices));
    }
    return found;
  }

  void find_graph_data(const protobuf_message<schema::graph>& graph, std::size_t depth) {
    if (depth > max_graph_depth) {
      refuse_file(file_, fmt::format("its graphs nest more than {} deep", max_graph_depth));
    }
    for (const std::string_view weights : initializers_of(graph)) {
      find_tensor_data(weights);
    }
    find_node_data(graph.all(schema::graph::node), depth);
  }

  void find_node_data(const std::vector<std::string_view>& nodes, std::size_t depth) {
    for (const std::string_view node : nodes) {
      for (const auto bytes : protobuf_message<schema::node>(node).all(schema::node::attribute)) {
        const protobuf_message<schema::attribute> attribute(bytes);
        find_tensor_data(attribute.get(schema::attribute::tensor));
        if (const auto branch = attribute.find(schema::attribute::graph)) {
          find_graph_data(protobuf_message<schema::graph>(*branch), depth + 1);
        }
      }
    }
  }

  void find_tensor_data(std::string_view weights) {
    for (const std::string_view bytes : protobuf_message<schema::stored_tensor>(weights).all(
             schema::stored_tensor::external_data)) {
      const protobuf_message<schema::entry> entry(bytes);
      if (entry.get(schema::entry::key) != "location") {
        continue;
      }
      const std::string_view written = entry.get(schema::entry::value);
      const std::filesystem::path location = std::filesystem::path(written).lexically_normal();
      if (location.empty() || location.is_absolute() || *location.begin() == ".." ||
          written.find('\0') != std::string_view::npos) {
        refuse_file(file_, fmt::format("it keeps weights in `{}`, which is not within its folder; "
                                       "save it again with the data beside it",
                                       abridged(written)));
      }
      data_files_.insert(location);
    }
  }

  const std::filesystem::path& file_;
  onnx_graph read_;
  std::set<std::filesystem::path> data_files_;
};

} // namespace

onnx_graph read_onnx_graph(const std::filesystem::path& file) {
  const mapped_file mapped(file);
  try {
    return graph_reader(file).read(mapped.bytes());
  } catch (const protozero::exception&) {
    refuse_file(file, fmt::format("its {} bytes are not an ONNX model, or only a part of one; "
                                  "export or copy the model again",
                                  mapped.bytes().size()));
  }
}

signature read_onnx_signature(const std::filesystem::path& file) {
  onnx_graph graph = read_onnx_graph(file);
  return {.inputs = data_spec{.fields = std::move(graph.inputs)},
          .outputs = data_spec{.fields = std::move(graph.outputs)}};
}

} // namespace troupe::engine
