#include "engine/guard/guard_question.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "engine/model/refusal.hpp"
#include "engine/text/unicode.hpp"
#include "engine/types/elements.hpp"
#include "engine/types/rows.hpp"

namespace troupe::engine {
namespace {

/// Such a model does not say what it can take. In any script, this much fits 512 tokens of BERT's.
constexpr std::size_t plain_window_bytes = 480;

std::size_t whole_characters_in(std::string_view text, std::size_t bytes) {
  while (bytes < text.size() && !unicode::starts_character(text[bytes])) {
    ++bytes;
  }
  return std::min(bytes, text.size());
}

void add_plain_windows(std::string_view text, std::vector<std::string>& windows) {
  while (!text.empty()) {
    const std::size_t length = whole_characters_in(text, plain_window_bytes);
    windows.emplace_back(text.substr(0, length));
    text.remove_prefix(length == text.size() ? length
                                             : whole_characters_in(text, length - (length / 4)));
  }
}

const tensor* output_named(const prediction& answer, std::string_view name) {
  const auto found = std::ranges::find(answer.outputs, name, &tensor::name);
  return found == answer.outputs.end() ? nullptr : &*found;
}

bool has_numbers(const tensor* output) {
  return output != nullptr && element_bytes(output->type) > 0;
}

std::string class_at(const tensor& classes, std::size_t row) {
  if (classes.type == element_type::boolean) {
    return real_at(classes, row) != 0 ? "true" : "false";
  }
  return has_numbers(&classes) ? fmt::format("{}", real_at(classes, row)) : classes.strings[row];
}

} // namespace

guard_question::guard_question(const encoder_model& classifier, std::string label,
                               std::span<const std::string> texts)
    : label_(std::move(label)) {
  const std::vector<std::string>& labels = classifier.labels();
  if (labels.empty()) {
    throw guard_misfit("is an embedder, not a classifier");
  }
  const auto found = std::ranges::find(labels, label_);
  if (found == labels.end()) {
    throw guard_misfit(fmt::format("has no label '{}', but {}", abridged(label_),
                                   abridged(fmt::to_string(fmt::join(labels, ", ")))));
  }
  column_ = found - labels.begin();
  rows_ = classifier.windows(texts);
  row_count_ = rows_.row_tokens.size();
}

guard_question::guard_question(const signature& classifier, std::string label,
                               std::span<const std::string> texts)
    : label_(std::move(label)) {
  const std::optional<data_spec>& inputs = classifier.inputs;
  if (!inputs || std::ranges::count(inputs->fields, true, &field_spec::is_required) != 1 ||
      std::ranges::find(inputs->fields, true, &field_spec::is_required)->type !=
          element_type::text) {
    throw guard_misfit("does not take one column of text");
  }
  const field_spec& field = *std::ranges::find(inputs->fields, true, &field_spec::is_required);
  tensor column{.name = field.name, .type = element_type::text};
  for (const std::string& text : texts) {
    add_plain_windows(text, column.strings);
  }
  row_count_ = column.strings.size();
  column.shape = {row_count_};
  column.shape.resize(std::max<std::size_t>(field.shape.value_or(shape_spec{}).size(), 1), 1);
  rows_.layout = inputs->layout;
  if (row_count_ > 0) {
    rows_.inputs.push_back(std::move(column));
  }
}

double guard_question::score_in(const prediction& answer) const {
  if (row_count(answer) != row_count_) {
    throw guard_misfit("does not answer with a row for each text");
  }
  double highest = -std::numeric_limits<double>::infinity();
  for (std::size_t row = 0; row < row_count_; ++row) {
    const double score = score_of_row(answer, row);
    if (std::isnan(score)) {
      throw guard_misfit("gives a score that is not a number");
    }
    highest = std::max(highest, score);
  }
  return highest;
}

double guard_question::score_of_row(const prediction& answer, std::size_t row) const {
  const auto has_one_each = [&](const tensor* output) {
    return output != nullptr && element_count(output->shape) == row_count_ && output->gaps.empty();
  };
  const tensor* scores = output_named(answer, "scores");
  const tensor* score = output_named(answer, "score");
  if (column_ && has_numbers(scores) && scores->shape.size() == 2 && *column_ < scores->shape[1]) {
    return real_at(*scores, (row * scores->shape[1]) + *column_);
  }
  const tensor* own = column_ ? score : output_named(answer, label_);
  if (has_numbers(own) && has_one_each(own)) {
    return real_at(*own, row);
  }
  const tensor* named = output_named(answer, "label");
  const tensor* classes = named != nullptr ? named : answer.outputs.data();
  if (!has_one_each(classes) || is_floating(classes->type) || classes->type == element_type::json) {
    throw guard_misfit(fmt::format(
        "answers with neither a column '{}' of scores nor one of classes", abridged(label_)));
  }
  const bool has_score = has_numbers(score) && has_one_each(score);
  if (class_at(*classes, row) != label_) {
    return 0;
  }
  return has_score ? real_at(*score, row) : 1;
}

} // namespace troupe::engine
