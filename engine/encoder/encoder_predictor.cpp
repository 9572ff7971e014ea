#include "engine/encoder/encoder_predictor.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "engine/encoder/class_head.hpp"
#include "engine/encoder/embedding_head.hpp"
#include "engine/encoder/encoder_config.hpp"
#include "engine/encoder/encoder_graph.hpp"
#include "engine/encoder/token_rows.hpp"
#include "engine/model/digest.hpp"
#include "engine/model/files/mapped_file.hpp"
#include "engine/model/refusal.hpp"
#include "engine/types/elements.hpp"

namespace troupe::engine {
namespace {

/// The output of a graph that sentence-transformers' modules were exported into.
constexpr const char* pooled_output = "sentence_embedding";

std::string pick_output(const encoder_config& config, const encoder_graph& graph) {
  if (config.task != encoder_task::embed) {
    return "logits";
  }
  const char* states = graph.gives("token_embeddings") ? "token_embeddings" : "last_hidden_state";
  const bool can_pool = graph.gives(states) && !config.embedding.is_assumed;
  return graph.gives(pooled_output) && !can_pool ? pooled_output : states;
}

/// What is left to do with that output.
embedding_recipe recipe_after(const std::string& output, const embedding_recipe& whole) {
  if (output != pooled_output) {
    return whole;
  }
  embedding_recipe rest{.poolings = {pooling::first}, .kept_dimensions = whole.kept_dimensions};
  if (!whole.steps.empty() && std::holds_alternative<normalize_step>(whole.steps.back())) {
    rest.steps.emplace_back(normalize_step{});
  }
  return rest;
}

std::string identify(const encoder_config& config, const onnx_session& session) {
  std::uint64_t place = 0;
  digest sum = digest_of(std::as_bytes(std::span(session.weights_id())), place);
  for (const std::filesystem::path& file : config.files) {
    sum += digest_of(std::as_bytes(std::span(mapped_file(file).bytes())), ++place);
  }
  return to_string(sum);
}

/// As long as a sentence. What its tokens mean makes no difference to the work.
prediction_request example_for(const encoder_config& config) {
  constexpr std::uint32_t sentence_tokens = 24;
  typed_tokens row;
  row.ids.resize(std::min(sentence_tokens, config.max_tokens),
                 static_cast<token_id>(config.vocabulary_size / 2));
  row.types.resize(row.ids.size());
  prediction_request request;
  add_token_row(request, row);
  return request;
}

void append_floats(tensor& to, std::span<const float> values) {
  to.numbers.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

class encoder_predictor final : public predictor {
public:
  encoder_predictor(const replica_spec& spec, const std::filesystem::path& file)
      : config_(read_encoder_config(spec.source, spec.max_context)),
        graph_(open_onnx_session(file, spec), file, config_.padding),
        output_(pick_output(config_, graph_)),
        head_(recipe_after(output_, config_.embedding)),
        facts_{.weights_id = identify(config_, graph_.session()),
               .weight_bytes = graph_.session().weight_bytes(),
               .has_independent_rows = true,
               .example = example_for(config_)} {
    if (config_.embedding.is_assumed && output_ != pooled_output) {
      spdlog::info(
          "the model has no modules.json, so its embedding is taken to be the normalized "
          "mean of its tokens");
    }
    // Whether the graph suits the other files shows only in a run.
    try {
      predict(*facts_.example);
    } catch (const prediction_error& error) {
      refuse_file(file, fmt::format("the graph fails on a row of {} tokens: {}",
                                    facts_.example->row_tokens.front(), error.what()));
    }
  }

  [[nodiscard]] const predictor_facts& facts() const override { return facts_; }

  prediction predict(const prediction_request& batch) override {
    const std::vector<typed_tokens> rows = read_token_rows(batch);
    const graph_output output = graph_.run(rows, output_);
    return config_.task == encoder_task::embed ? embed(rows, output) : score(rows, output);
  }

private:
  [[nodiscard]] prediction embed(std::span<const typed_tokens> rows,
                                 const graph_output& states) const {
    tensor vectors{.name = "embedding"};
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const auto vector = head_.embed(states.row(row, rows[row].ids.size()), states.width());
      vectors.shape = {rows.size(), vector.size()};
      append_floats(vectors, vector);
    }
    prediction answer;
    answer.outputs.push_back(std::move(vectors));
    return answer;
  }

  [[nodiscard]] prediction score(std::span<const typed_tokens> rows,
                                 const graph_output& logits) const {
    const std::vector<std::string>& labels = config_.labels;
    std::vector<float> all;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::vector<float> scores = logits.row(row, rows[row].ids.size());
      if (scores.size() != labels.size()) {
        throw model_error(
            fmt::format("the graph gives {} logits a row, but config.json has {} "
                        "labels; correct its id2label",
                        scores.size(), labels.size()));
      }
      all.insert(all.end(), scores.begin(), scores.end());
    }
    prediction answer = name_best_classes(labels, config_.activation, std::move(all));
    if (config_.task == encoder_task::score) {
      std::erase_if(answer.outputs, [](const tensor& output) { return output.name != "score"; });
    }
    return answer;
  }

  encoder_config config_;
  encoder_graph graph_;
  std::string output_;
  embedding_head head_;
  predictor_facts facts_;
};

} // namespace

std::unique_ptr<predictor> load_encoder_predictor(const replica_spec& spec) {
  if (!spec.source.file) {
    refuse_file(spec.source.folder, "the folder has no ONNX file, and none has been exported");
  }
  return std::make_unique<encoder_predictor>(spec, *spec.source.file);
}

} // namespace troupe::engine
