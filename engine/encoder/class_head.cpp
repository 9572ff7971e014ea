#include "engine/encoder/class_head.hpp"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "engine/types/elements.hpp"

namespace troupe::engine {

std::vector<std::string> read_class_labels(const settings& config) {
  constexpr std::uint32_t most_labels = 1U << 20U;
  const settings names = config.section("id2label");
  const std::size_t named = names.keys().size();
  const std::size_t count =
      named > 0 ? named : config.whole("num_labels", 1, most_labels).value_or(2);
  std::vector<std::string> labels;
  for (std::size_t id = 0; id < count; ++id) {
    const auto label = names.text(std::to_string(id));
    if (named > 0 && !label) {
      names.refuse(std::to_string(id), "each id from 0 on needs a label");
    }
    labels.push_back(label.value_or(fmt::format("LABEL_{}", id)));
  }
  return labels;
}

activation usual_activation(const settings& config, std::size_t labels) {
  const auto problem = config.text("problem_type");
  if (problem == "regression") {
    return activation::identity;
  }
  const bool are_independent = labels == 1 || problem == "multi_label_classification";
  return are_independent ? activation::sigmoid : activation::softmax;
}

data_spec class_outputs(std::size_t labels) {
  const shape_spec rows{std::nullopt};
  return {.fields = {{.name = "label", .type = element_type::text, .shape = rows},
                     {.name = "score", .shape = rows},
                     {.name = "scores", .shape = shape_spec{std::nullopt, labels}}}};
}

prediction name_best_classes(const std::vector<std::string>& labels, activation kind,
                             std::vector<float> logits) {
  const std::size_t rows = logits.size() / labels.size();
  tensor best_labels{.name = "label", .type = element_type::text, .shape = {rows}};
  tensor best_scores{.name = "score", .shape = {rows}};
  for (std::size_t row = 0; row < rows; ++row) {
    const std::span scores = std::span(logits).subspan(row * labels.size(), labels.size());
    activate(kind, scores);
    const auto best = std::ranges::max_element(scores);
    best_labels.strings.push_back(labels[best - scores.begin()]);
    append_number(best_scores, *best);
  }
  const tensor all_scores{
      .name = "scores",
      .shape = {rows, labels.size()},
      .numbers = {reinterpret_cast<const char*>(logits.data()), logits.size() * sizeof(float)}};
  return {.outputs = {best_labels, best_scores, all_scores}};
}

} // namespace troupe::engine
