#include "transport/python/python_predictor.hpp"

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "engine/types/rows.hpp"
#include "transport/console/one_line.hpp"
#include "transport/mlflow/scoring_request.hpp"
#include "transport/python/content_hash.hpp"
#include "transport/python/interpreter.hpp"
#include "transport/wire/prediction_messages.hpp"

namespace troupe::transport {
namespace {

class python_predictor final : public engine::predictor {
public:
  python_predictor(std::shared_ptr<interpreter> python, const engine::mlflow_model& model)
      : python_(std::move(python)) {
    python_->send(interpreter::message_kind::load,
                  std::filesystem::absolute(model.folder).native());
    tree_contents files = contents_of_tree(model.folder);
    facts_ = {.weights_id = std::move(files.hash),
              .weight_bytes = files.bytes,
              .has_independent_rows = model.has_independent_rows};
    if (const interpreter::reply loaded = python_->receive(); loaded.is_error) {
      throw engine::model_error(one_line(
          fmt::format("MLflow cannot load {}: {}", model.folder.native(), loaded.payload)));
    }
    facts_.example = working_example(model);
  }

  [[nodiscard]] const engine::predictor_facts& facts() const override { return facts_; }

  engine::prediction predict(const engine::prediction_request& batch) override {
    python_->send(interpreter::message_kind::predict, wire::encode(batch));
    const interpreter::reply reply = python_->receive();
    if (reply.is_error) {
      throw engine::prediction_error(reply.payload);
    }
    return wire::decode_prediction(reply.payload);
  }

  void ping() override {
    python_->send(interpreter::message_kind::ping, {});
    python_->receive();
  }

private:
  /// A probe that can never succeed would have a sound replica restarted without end.
  std::optional<engine::prediction_request> working_example(const engine::mlflow_model& model) {
    if (model.example.empty()) {
      return std::nullopt;
    }
    const auto pass_over = [](const std::exception& error) {
      spdlog::warn("probes will not use the model's input example, which fails: {}",
                   one_line(error.what()));
      return std::nullopt;
    };
    engine::prediction_request example;
    try {
      example = mlflow::decode_scoring(model.example, "application/json", model.signature).request;
    } catch (const std::runtime_error& error) {
      return pass_over(error);
    }
    // People save whole training sets as examples.
    if (model.has_independent_rows && engine::row_count(example) > 1U) {
      example = engine::slice_rows(example, 0, 1);
    }
    try {
      predict(example);
    } catch (const engine::prediction_error& error) {
      return pass_over(error);
    }
    return example;
  }

  std::shared_ptr<interpreter> python_;
  engine::predictor_facts facts_;
};

} // namespace

std::unique_ptr<engine::predictor> load_python_predictor(const engine::replica_spec& spec,
                                                         const engine::mlflow_model& model,
                                                         std::shared_ptr<interpreter> started) {
  if (!model.is_pyfunc) {
    throw engine::model_error(
        fmt::format("{} has no python_function flavor, so Python cannot run it; save it with one",
                    one_line(model.folder.native())));
  }
  if (!spec.source.python) {
    throw std::runtime_error("the node has built no Python environment for the model");
  }
  if (!started) {
    started = std::make_shared<interpreter>(*spec.source.python, spec.grant.threads);
  }
  return std::make_unique<python_predictor>(std::move(started), model);
}

} // namespace troupe::transport
