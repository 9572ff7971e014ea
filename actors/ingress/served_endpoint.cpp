#include "actors/ingress/served_endpoint.hpp"

#include <algorithm>
#include <ctime>

#include <fmt/core.h>

#include "cluster/routing/model_key.hpp"
#include "engine/mlflow/mlmodel.hpp"
#include "engine/model/checkpoint.hpp"
#include "engine/onnx/onnx_signature.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::actors {
namespace {

using config::outside_protocol;
using config::runtime_kind;

engine::completion_planner open_llm(const endpoint_view& view) {
  const engine::architecture shape = engine::open_checkpoint(view.source).shape;
  return {
      engine::text_model(view.source),
      std::min(view.max_context.value_or(shape.max_context), shape.max_context),
      shape.takes_pictures ? std::optional(engine::tile_recipe(view.source.folder)) : std::nullopt};
}

input_reader open_onnx(const endpoint_view& view) {
  const engine::model_source& source = view.source;
  if (engine::is_mlflow_model(source.folder)) {
    return engine::read_mlmodel(source.folder).signature;
  }
  if (engine::is_image_classifier(source)) {
    return engine::image_classifier(source.folder);
  }
  if (engine::is_encoder(source.folder)) {
    return engine::encoder_model(source, view.max_context);
  }
  if (!source.file) {
    throw engine::model_error(
        fmt::format("{} has no .onnx file; name one as the model", source.folder.string()));
  }
  return engine::read_onnx_signature(*source.file);
}

input_reader open_reader(const endpoint_view& view) {
  switch (view.source.runtime) {
    case runtime_kind::troupe:
      return open_llm(view);
    case runtime_kind::onnx:
      return open_onnx(view);
    case runtime_kind::mlflow:
      return engine::read_mlmodel(view.source.folder).signature;
    case runtime_kind::triton:
      return outside_protocol::open_inference;
    case runtime_kind::command:
      return view.protocol;
    default:
      return outside_protocol::openai;
  }
}

/// What it is, and its routes.
std::pair<std::string_view, std::string> describe(const served_endpoint& endpoint) {
  const std::string infer = fmt::format("/v2/models/{}/infer", endpoint.view.name);
  const std::string tensors =
      fmt::format("/serving-endpoints/{}/invocations or {}", endpoint.view.name, infer);
  if (const auto* encoder = std::get_if<engine::encoder_model>(&endpoint.reader)) {
    switch (encoder->task()) {
      case engine::encoder_task::embed:
        return {"an embedder", "/v1/embeddings, " + tensors};
      case engine::encoder_task::score:
        return {"a reranker", "/v1/rerank, " + tensors};
      case engine::encoder_task::classify:
        return {"a text classifier", tensors};
    }
  }
  if (std::holds_alternative<engine::image_classifier>(endpoint.reader)) {
    return {"an image classifier", tensors};
  }
  if (endpoint.passes_on(outside_protocol::openai)) {
    return {"an outside engine",
            "/v1/chat/completions, /v1/completions, /v1/embeddings or /v1/rerank"};
  }
  if (endpoint.passes_on(outside_protocol::open_inference)) {
    return {"an outside engine", infer};
  }
  if (endpoint.signature() != nullptr) {
    return {"a model of tensors or tables", tensors};
  }
  return {"an LLM",
          "/v1/chat/completions, /v1/completions, /v1/responses, /v1/messages, /tokenize or "
          "/detokenize"};
}

} // namespace

std::string endpoint_view::key() const {
  return cluster::model_key(model, source.runtime);
}

bool served_endpoint::passes_on(outside_protocol protocol) const {
  const auto* own = std::get_if<outside_protocol>(&reader);
  return own != nullptr && *own == protocol;
}

const engine::signature* served_endpoint::signature() const {
  if (const auto* classifier = std::get_if<engine::image_classifier>(&reader)) {
    return &classifier->signature(engine::element_type::text);
  }
  const auto* encoder = std::get_if<engine::encoder_model>(&reader);
  return encoder != nullptr ? &encoder->signature() : std::get_if<engine::signature>(&reader);
}

engine::request_error served_endpoint::wrong_route(std::string_view path) const {
  const auto [kind, routes] = describe(*this);
  return {engine::request_fault::invalid, "model",
          fmt::format("The model '{}' is {}, and does not serve {}; use {}.", view.name, kind,
                      transport::json::excerpt(path), routes)};
}

std::shared_ptr<const served_endpoint> load_endpoint(const endpoint_view& view) {
  return std::make_shared<const served_endpoint>(
      served_endpoint{view, open_reader(view), std::time(nullptr)});
}

} // namespace troupe::actors
