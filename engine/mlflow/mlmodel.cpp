#include "engine/mlflow/mlmodel.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/core.h>

#include "engine/mlflow/saved_signature.hpp"
#include "engine/mlflow/yaml_value.hpp"
#include "engine/model/refusal.hpp"
#include "engine/text/text_file.hpp"

namespace troupe::engine {
namespace {

/// They map each row to its answer. Forecasters and custom code may look at the whole table.
constexpr auto row_wise_loaders = std::to_array<std::string_view>(
    {"mlflow.sklearn", "mlflow.xgboost", "mlflow.lightgbm", "mlflow.catboost", "mlflow.h2o",
     "mlflow.spacy", "mlflow.sentence_transformers"});

/// A network's first dimension counts rows only where its signature leaves that free.
constexpr auto network_loaders = std::to_array<std::string_view>(
    {"mlflow.pytorch", "mlflow.tensorflow", "mlflow.keras", "mlflow.onnx", "mlflow.paddle"});

bool has_free_rows(const std::optional<data_spec>& data) {
  return !data || std::ranges::all_of(data->fields, [](const field_spec& field) {
    return field.shape && !field.shape->empty() && !field.shape->front();
  });
}

bool are_rows_independent(const yaml_value& pyfunc, const signature& declared) {
  const std::string loader = pyfunc["loader_module"].text().value_or("");
  const bool is_row_wise = std::ranges::count(row_wise_loaders, loader) > 0 ||
                           (std::ranges::count(network_loaders, loader) > 0 && declared.inputs);
  return is_row_wise && pyfunc["predict_fn"].text() != "score" && has_free_rows(declared.inputs) &&
         has_free_rows(declared.outputs);
}

std::optional<std::filesystem::path> onnx_file_of(const yaml_value& flavor) {
  if (flavor.is_absent()) {
    return std::nullopt;
  }
  std::optional<std::filesystem::path> file = flavor["data"].path();
  if (!file || !std::filesystem::is_regular_file(*file)) {
    flavor["data"].refuse(fmt::format("is \"{}\", but there is no such file; copy the whole folder",
                                      abridged(flavor["data"].text().value_or(""))));
  }
  return file;
}

/// A model serves without its example, so one that was not copied is no fault.
std::string example_of(const yaml_value& info) {
  const auto text_of = [&](const char* key) {
    const std::optional<std::filesystem::path> file = info[key].path();
    return file && std::filesystem::is_regular_file(*file) ? read_text_file(*file) : "";
  };
  if (std::string request = text_of("serving_input_path"); !request.empty()) {
    return request;
  }
  // Before 2.16, MLflow saved the data alone.
  const std::optional<std::string> type = info["type"].text();
  std::string data = text_of("artifact_path");
  if (data.empty() || info["format"].text() == "tf-serving") {
    return data;
  }
  if (type == "dataframe") {
    const bool is_split = info["pandas_orient"].text() == "split" || data.starts_with('{');
    return fmt::format(R"({{"dataframe_{}": {}}})", is_split ? "split" : "records", data);
  }
  return type == "ndarray" || type == "json_object" ? fmt::format(R"({{"inputs": {}}})", data) : "";
}

} // namespace

bool is_mlflow_model(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(folder / "MLmodel", ignored);
}

mlflow_model read_mlmodel(const std::filesystem::path& folder) {
  const yaml_value mlmodel(folder / "MLmodel");
  const yaml_value flavors = mlmodel["flavors"];
  const yaml_value pyfunc = flavors["python_function"];
  mlflow_model model{.folder = folder,
                     .flavors = flavors.keys(),
                     .is_pyfunc = !pyfunc.is_absent(),
                     .onnx_file = onnx_file_of(flavors["onnx"]),
                     .signature = read_saved_signature(mlmodel),
                     .example = example_of(mlmodel["saved_input_example_info"])};
  if (model.flavors.empty()) {
    flavors.refuse("lists none; copy or save the model again");
  }
  model.has_independent_rows = are_rows_independent(pyfunc, model.signature);
  return model;
}

} // namespace troupe::engine
