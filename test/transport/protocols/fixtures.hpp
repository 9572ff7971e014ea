#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include <catch2/catch.hpp>

#include "engine/types/elements.hpp"
#include "engine/types/prediction.hpp"
#include "engine/types/request_error.hpp"
#include "transport/mlflow/scoring_request.hpp"
#include "transport/tensors/python_json.hpp"

namespace troupe::transport {

using Catch::Contains;
using engine::data_layout;
using type = engine::element_type;

inline constexpr std::nullopt_t any_size = std::nullopt;

inline engine::field_spec column(std::string name, type element, bool is_required = true) {
  return {std::move(name), element, engine::shape_spec{any_size}, is_required};
}

inline engine::field_spec array(std::string name, type element, engine::shape_spec shape) {
  return {std::move(name), element, std::move(shape)};
}

inline engine::signature columns(std::vector<engine::field_spec> fields) {
  return {.inputs = engine::data_spec{data_layout::columns, std::move(fields)}};
}

inline engine::signature arrays(std::vector<engine::field_spec> fields) {
  return {.inputs = engine::data_spec{data_layout::arrays, std::move(fields)}};
}

template <class Number>
engine::tensor numbers(std::string name, type element, std::vector<std::uint64_t> shape,
                       std::initializer_list<Number> values) {
  engine::tensor result{.name = std::move(name), .type = element, .shape = std::move(shape)};
  for (const Number each : values) {
    engine::append_number(result, each);
  }
  return result;
}

inline engine::tensor strings(std::string name, type element, std::vector<std::string> values) {
  return {.name = std::move(name),
          .type = element,
          .shape = {values.size()},
          .strings = std::move(values)};
}

/// `columns a:int64=[1, null] b:text=["x", "y"]`.
inline std::string describe(const engine::prediction_request& request) {
  const std::vector<std::string> layouts{"columns", "arrays", "list", "document"};
  std::string result = layouts.at(static_cast<std::size_t>(request.layout));
  for (const engine::tensor& input : request.inputs) {
    REQUIRE(engine::is_well_formed(input));
    result += " " + input.name + ":" + std::string(engine::name_of(input.type)) + "=";
    tensors::append_tensor(result, input);
  }
  return request.params.empty() ? result : result + " " + request.params;
}

/// The request that a scoring body makes, or `400 MESSAGE`.
inline std::string scored(std::string body, const engine::signature& model = {},
                          std::string_view content_type = "application/json") {
  try {
    return describe(mlflow::decode_scoring(std::move(body), content_type, model).request);
  } catch (const engine::request_error& error) {
    return std::string("400 ") + error.what();
  }
}

inline std::string scored_csv(std::string body, const engine::signature& model = {}) {
  return scored(std::move(body), model, "text/csv");
}

} // namespace troupe::transport
