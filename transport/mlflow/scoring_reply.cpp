#include "transport/mlflow/scoring_reply.hpp"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "engine/types/rows.hpp"
#include "transport/json/json_text.hpp"
#include "transport/tensors/python_json.hpp"

namespace troupe::transport::mlflow {
namespace {

/// `"name": `, with pandas' name for a column that has none.
void append_key(std::string& out, const engine::tensor& data, std::size_t position) {
  out += position == 0 ? "" : ", ";
  tensors::append_ascii_string(out, data.name.empty() ? std::to_string(position) : data.name);
  out += ": ";
}

void append_records(std::string& out, const std::vector<engine::tensor>& columns,
                    std::uint64_t rows) {
  out += '[';
  for (std::uint64_t row = 0; row < rows; ++row) {
    out += row == 0 ? "{" : ", {";
    for (std::size_t column = 0; column < columns.size(); ++column) {
      append_key(out, columns[column], column);
      tensors::append_row(out, columns[column], row);
    }
    out += '}';
  }
  out += ']';
}

void append_predictions(std::string& out, const engine::prediction& answer) {
  const std::vector<engine::tensor>& outputs = answer.outputs;
  if (answer.layout == engine::data_layout::columns) {
    if (const auto rows = engine::row_count(answer); rows || outputs.empty()) {
      append_records(out, outputs, rows.value_or(0));
      return;
    }
  }
  if (outputs.size() == 1) {
    if (answer.layout == engine::data_layout::document && outputs[0].strings.size() == 1) {
      tensors::append_element(out, outputs[0], 0);
      return;
    }
    if (answer.layout == engine::data_layout::list || outputs[0].name.empty()) {
      tensors::append_tensor(out, outputs[0]);
      return;
    }
  }
  out += '{';
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    append_key(out, outputs[index], index);
    tensors::append_tensor(out, outputs[index]);
  }
  out += '}';
}

/// MLflow's client turns these into its exceptions.
std::string_view error_code_of(http::status code) {
  switch (code) {
    case http::status::unauthorized:
      return "UNAUTHENTICATED";
    case http::status::forbidden:
      return "PERMISSION_DENIED";
    case http::status::not_found:
      return "ENDPOINT_NOT_FOUND";
    case http::status::too_many_requests:
      return "REQUEST_LIMIT_EXCEEDED";
    case http::status::unavailable:
      return "TEMPORARILY_UNAVAILABLE";
    default:
      return code >= http::status::internal_error ? "INTERNAL_ERROR" : "BAD_REQUEST";
  }
}

} // namespace

http::response encode_scoring(const engine::prediction& answer, bool is_bare) {
  constexpr std::size_t usual_bytes = 256;
  std::string body;
  body.reserve(usual_bytes);
  body += is_bare ? "" : R"({"predictions": )";
  append_predictions(body, answer);
  body += is_bare ? "" : "}";
  return http::json_response(std::move(body));
}

http::response ping_response(bool is_ready) {
  return http::json_response("\n", is_ready ? http::status::ok : http::status::unavailable);
}

std::string error_body(http::status code, std::string_view message) {
  return fmt::format(R"({{"error_code": "{}", "message": {}}})", error_code_of(code),
                     json::quote(message));
}

} // namespace troupe::transport::mlflow
