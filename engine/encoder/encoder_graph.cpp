#include "engine/encoder/encoder_graph.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include <fmt/core.h>

#include "engine/model/refusal.hpp"
#include "engine/types/elements.hpp"

namespace troupe::engine {
namespace {

struct graph_input {
  std::string_view name;
  bool is_required;
  /// At a place that holds one of the row's own tokens.
  std::int32_t (*value)(const typed_tokens& row, std::size_t place);
};

constexpr std::array<graph_input, 4> graph_inputs{{
    {"input_ids", true, [](const typed_tokens& row, std::size_t place) { return row.ids[place]; }},
    {"attention_mask", true, [](const typed_tokens&, std::size_t) { return 1; }},
    {"token_type_ids", false,
     [](const typed_tokens& row, std::size_t place) { return std::int32_t{row.types[place]}; }},
    {"position_ids", false,
     [](const typed_tokens&, std::size_t place) { return static_cast<std::int32_t>(place); }},
}};

template <class Integer>
tensor padded_input(const field_spec& field, std::span<const typed_tokens> rows,
                    std::size_t longest, token_id padding) {
  const auto value = std::ranges::find(graph_inputs, field.name, &graph_input::name)->value;
  const Integer filler = field.name == "input_ids" ? padding : 0;
  tensor input{.name = field.name, .type = field.type, .shape = {rows.size(), longest}};
  input.numbers.reserve(rows.size() * longest * sizeof(Integer));
  for (const typed_tokens& row : rows) {
    for (std::size_t place = 0; place < longest; ++place) {
      append_number<Integer>(input, place < row.ids.size() ? value(row, place) : filler);
    }
  }
  return input;
}

tensor widened(const tensor& halves) {
  tensor floats{.name = halves.name, .type = element_type::float32, .shape = halves.shape};
  for (std::size_t place = 0; place < halves.numbers.size() / sizeof(std::uint16_t); ++place) {
    append_number(floats, half_value(number_at<std::uint16_t>(halves, place)));
  }
  return floats;
}

} // namespace

std::vector<float> graph_output::row(std::size_t position, std::size_t tokens) const {
  const std::size_t places = numbers_.shape.size() == 3 ? numbers_.shape[1] : 1;
  std::vector<float> values(std::min(tokens, places) * width());
  std::memcpy(values.data(), &numbers_.numbers[position * places * width() * sizeof(float)],
              values.size() * sizeof(float));
  return values;
}

encoder_graph::encoder_graph(std::unique_ptr<onnx_session> session, std::filesystem::path file,
                             token_id padding)
    : session_(std::move(session)), file_(std::move(file)), padding_(padding) {
  for (const field_spec& field : session_->inputs()) {
    const bool is_index = field.type == element_type::int64 || field.type == element_type::int32;
    if (!is_index || std::ranges::count(graph_inputs, field.name, &graph_input::name) == 0) {
      refuse_file(file_,
                  fmt::format("the graph takes {} as {}, but an encoder gets only input_ids, "
                              "attention_mask, token_type_ids and position_ids, as int64 or "
                              "int32; export it again without that input",
                              abridged(field.name), name_of(field.type)));
    }
  }
  for (const graph_input& input : graph_inputs) {
    if (input.is_required &&
        std::ranges::count(session_->inputs(), input.name, &field_spec::name) == 0) {
      refuse_file(
          file_, fmt::format("the graph takes no {}; export it again with that input", input.name));
    }
  }
}

bool encoder_graph::gives(std::string_view output) const {
  return std::ranges::count(session_->outputs(), output, &field_spec::name) > 0;
}

graph_output encoder_graph::run(std::span<const typed_tokens> rows, const std::string& output) {
  if (!gives(output)) {
    refuse_file(file_, fmt::format("the graph has no output {}, which the model's task needs; "
                                   "remove the file to have one exported",
                                   output));
  }
  std::size_t longest = 0;
  for (const typed_tokens& row : rows) {
    longest = std::max(longest, row.ids.size());
  }
  std::vector<tensor> inputs;
  for (const field_spec& field : session_->inputs()) {
    inputs.push_back(field.type == element_type::int64
                         ? padded_input<std::int64_t>(field, rows, longest, padding_)
                         : padded_input<std::int32_t>(field, rows, longest, padding_));
  }
  tensor result = std::move(session_->run(inputs, {&output, 1}).front());
  if (result.type == element_type::float16) {
    result = widened(result);
  }
  const bool is_shaped = fits(result.shape, {rows.size(), std::nullopt}) ||
                         fits(result.shape, {rows.size(), longest, std::nullopt});
  if (result.type != element_type::float32 || !is_shaped || result.shape.back() == 0) {
    refuse_file(file_, fmt::format("for {} rows of {} tokens the graph gives {} as {} {}, where "
                                   "floats for each row or each token are needed",
                                   rows.size(), longest, output, name_of(result.type),
                                   shape_text(result.shape)));
  }
  return graph_output(std::move(result));
}

} // namespace troupe::engine
