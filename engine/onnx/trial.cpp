#include "engine/onnx/trial.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/onnx/samples.hpp"
#include "engine/types/elements.hpp"
#include "engine/types/rows.hpp"

namespace troupe::engine {
namespace {

constexpr std::uint64_t trial_rows = 4;

/// A matrix product adds in another order for another number of rows. Its error follows the
/// largest of the values, not each one.
bool are_close(const std::vector<double>& left, const std::vector<double>& right, double share) {
  double largest = 0;
  for (const double value : left) {
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  return std::ranges::equal(left, right, [&](double one, double other) {
    return one == other || (std::isnan(one) && std::isnan(other)) ||
           std::abs(one - other) <= share * largest;
  });
}

/// Moves a value's floats to `reals`, and leaves zeros.
void take_reals(nlohmann::json& value, std::vector<double>& reals) {
  if (value.is_number_float()) {
    reals.push_back(value.get<double>());
    value = 0;
  } else if (value.is_structured()) {
    for (nlohmann::json& item : value) {
      take_reals(item, reals);
    }
  }
}

struct split_output {
  /// What must be equal, beside the floats that need only be close.
  nlohmann::json rest = nlohmann::json::array();
  std::vector<double> reals;
};

split_output split(const tensor& output) {
  split_output parts;
  for (const std::string& element : output.strings) {
    // A value that does not parse, for a NaN in it, equals nothing.
    parts.rest.push_back(nlohmann::json::parse(element, nullptr, false));
  }
  take_reals(parts.rest, parts.reals);
  if (is_floating(output.type)) {
    for (std::size_t position = 0; position < *element_count(output.shape); ++position) {
      parts.reals.push_back(real_at(output, position));
    }
  }
  return parts;
}

bool are_alike(const tensor& left, const tensor& right) {
  if (left == right) {
    return true;
  }
  if (left.shape != right.shape || (!is_floating(left.type) && left.type != element_type::json)) {
    return false;
  }
  const split_output one = split(left);
  const split_output other = split(right);
  return one.rest == other.rest &&
         are_close(one.reals, other.reals, left.type == element_type::float16 ? 4e-3 : 1e-4);
}

std::optional<std::string> declared_objection(const onnx_graph& graph) {
  if (graph.inputs.empty()) {
    return "it has no inputs";
  }
  for (const auto* fields : {&graph.inputs, &graph.outputs}) {
    for (const field_spec& field : *fields) {
      if (field.shape && (field.shape->empty() || field.shape->front())) {
        return fmt::format("`{}` has the shape {}, without a free first dimension", field.name,
                           shape_text(*field.shape));
      }
    }
  }
  return std::nullopt;
}

class graph_trial {
public:
  graph_trial(const onnx_graph& graph, const graph_runner& run) : graph_(graph), run_(run) {}

  /// Any model may refuse made-up values.
  [[nodiscard]] std::optional<prediction> answer(const prediction_request& request) const {
    try {
      return run_(request);
    } catch (const prediction_error&) {
      return std::nullopt;
    }
  }

  struct comparison {
    /// The graph accepted each row alone.
    bool is_made = false;
    std::optional<std::string> objection;
  };

  [[nodiscard]] comparison compare_rows(const sample_recipe& recipe) const {
    const std::optional<prediction_request> batch = make_sample(graph_, recipe, trial_rows);
    if (!batch) {
      return {};
    }
    std::vector<prediction> alone;
    for (std::uint64_t row = 0; row < trial_rows; ++row) {
      std::optional<prediction> single = answer(slice_rows(*batch, row, 1));
      if (!single) {
        return {};
      }
      alone.push_back(std::move(*single));
    }
    return {true, objection_to(answer(*batch), alone)};
  }

private:
  static std::optional<std::string> objection_to(const std::optional<prediction>& together,
                                                 const std::vector<prediction>& alone) {
    if (!together) {
      return "it refuses together the rows that it takes alone";
    }
    for (std::size_t index = 0; index < together->outputs.size(); ++index) {
      const tensor& output = together->outputs[index];
      if (row_count(output) != trial_rows) {
        return fmt::format("`{}` has the shape {} for {} rows", output.name,
                           shape_text(output.shape), trial_rows);
      }
      for (std::uint64_t row = 0; row < trial_rows; ++row) {
        if (!are_alike(slice_rows(output, row, 1), alone[row].outputs[index])) {
          return fmt::format("a row's `{}` changes with the rows beside it", output.name);
        }
      }
    }
    return std::nullopt;
  }

  const onnx_graph& graph_;
  const graph_runner& run_;
};

} // namespace

trial_result try_graph(const onnx_graph& graph, const graph_runner& run) {
  const graph_trial trial(graph, run);
  trial_result result{.objection = declared_objection(graph)};
  for (sample_recipe recipe : sample_recipes(graph)) {
    std::optional<prediction_request> example = make_sample(graph, recipe, 1);
    if (!example || !trial.answer(*example)) {
      continue;
    }
    if (!result.example) {
      result.example = std::move(example);
    }
    if (result.objection) {
      return result;
    }
    const graph_trial::comparison narrow = trial.compare_rows(recipe);
    if (narrow.is_made) {
      // Rows of one magnitude can hide that they share a scale, as under dynamic quantization.
      recipe.is_wide = true;
      result.objection = narrow.objection ? narrow.objection : trial.compare_rows(recipe).objection;
      return result;
    }
  }
  if (!result.objection) {
    result.objection = "it accepts no made-up rows to compare alone and together";
  }
  return result;
}

} // namespace troupe::engine
