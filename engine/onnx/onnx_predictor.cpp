#include "engine/onnx/onnx_predictor.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "engine/mlflow/mlmodel.hpp"
#include "engine/model/refusal.hpp"
#include "engine/onnx/feed.hpp"
#include "engine/onnx/graph_file.hpp"
#include "engine/onnx/session.hpp"
#include "engine/onnx/trial.hpp"
#include "engine/types/elements.hpp"

namespace troupe::engine {
namespace {

/// MLflow answers a table with one that has each output flattened to a column. Where their lengths
/// differ it fails, and we answer with the arrays.
prediction as_mlflow_table(prediction answer) {
  const auto length = [](const tensor& output) { return *element_count(output.shape); };
  const std::uint64_t first = length(answer.outputs.front());
  if (std::ranges::all_of(answer.outputs, [&](const tensor& it) { return length(it) == first; })) {
    answer.layout = data_layout::columns;
    for (tensor& output : answer.outputs) {
      output.shape = {first};
    }
  }
  return answer;
}

class graph_predictor final : public predictor {
public:
  graph_predictor(const std::filesystem::path& file, const replica_spec& spec, bool answers_tables)
      : session_(open_onnx_session(file, spec)), answers_tables_(answers_tables) {
    for (const field_spec& output : session_->outputs()) {
      output_names_.push_back(output.name);
    }
    // A flattened table may have several rows for each one asked about, and cannot be cut up.
    trial_result trial = try_graph(read_onnx_graph(file), [&](const prediction_request& sample) {
      return answers_tables_ ? as_mlflow_table(run(sample)) : run(sample);
    });
    if (trial.objection && !spec.runtime.independent_rows) {
      spdlog::info("{} runs one request at a time, since {}", file.filename().string(),
                   *trial.objection);
    }
    facts_ = {.weights_id = session_->weights_id(),
              .weight_bytes = session_->weight_bytes(),
              .has_independent_rows = !trial.objection,
              .example = std::move(trial.example)};
  }

  [[nodiscard]] const predictor_facts& facts() const override { return facts_; }

  prediction predict(const prediction_request& batch) override {
    return answers_tables_ && batch.layout == data_layout::columns ? as_mlflow_table(run(batch))
                                                                   : run(batch);
  }

private:
  prediction run(const prediction_request& batch) {
    const std::vector<field_spec>& inputs = session_->inputs();
    return {.outputs = is_ready_feed(batch, inputs)
                           ? session_->run(batch.inputs, output_names_)
                           : session_->run(make_feed(batch, inputs), output_names_)};
  }

  std::unique_ptr<onnx_session> session_;
  bool answers_tables_;
  std::vector<std::string> output_names_;
  predictor_facts facts_;
};

} // namespace

std::unique_ptr<predictor> load_onnx_predictor(const replica_spec& spec) {
  std::optional<std::filesystem::path> file = spec.source.file;
  bool answers_tables = false;
  if (is_mlflow_model(spec.source.folder)) {
    const mlflow_model model = read_mlmodel(spec.source.folder);
    const std::optional<data_spec>& inputs = model.signature.inputs;
    answers_tables = !inputs || inputs->layout == data_layout::columns;
    file = file ? file : model.onnx_file;
  }
  if (!file) {
    refuse_file(
        spec.source.folder,
        "it has no ONNX graph for the runtime `onnx`; name a .onnx file, or another runtime");
  }
  return std::make_unique<graph_predictor>(*file, spec, answers_tables);
}

} // namespace troupe::engine
