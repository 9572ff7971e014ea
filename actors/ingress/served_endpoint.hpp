#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "config/runtime_settings.hpp"
#include "engine/completion/completion_plan.hpp"
#include "engine/encoder/encoder_model.hpp"
#include "engine/types/request_error.hpp"
#include "engine/types/signature.hpp"
#include "engine/vision/image_classifier.hpp"

namespace troupe::actors {

/// What an ingress needs to serve an endpoint.
struct endpoint_view {
  std::string name;
  /// As the user typed it. Requests may use it in place of the name.
  std::string model;
  std::uint64_t revision = 0;
  engine::model_source source;
  /// Absent: the model's own limit.
  std::optional<std::uint32_t> max_context;
  /// Of a `command`.
  config::outside_protocol protocol = config::outside_protocol::openai;

  /// See `cluster::model_key`.
  [[nodiscard]] std::string key() const;
};

/// What reads an endpoint's requests: for an LLM on our engine, an encoder of text, a model of
/// tensors or tables, an outside engine, and a classifier of images.
using input_reader =
    std::variant<engine::completion_planner, engine::encoder_model, engine::signature,
                 config::outside_protocol, engine::image_classifier>;

struct served_endpoint {
  endpoint_view view;
  input_reader reader;
  /// Seconds since 1970.
  std::int64_t opened_at = 0;

  [[nodiscard]] bool passes_on(config::outside_protocol protocol) const;
  /// Null unless it takes tensors or tables.
  [[nodiscard]] const engine::signature* signature() const;
  /// Says that it does not serve `path`, and which routes it does.
  [[nodiscard]] engine::request_error wrong_route(std::string_view path) const;
};

/// Reads an endpoint's tokenizer, template and limits, or its signature. Throws
/// `engine::model_error`.
std::shared_ptr<const served_endpoint> load_endpoint(const endpoint_view& view);

} // namespace troupe::actors
