#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "transport/json/json_field.hpp"
#include "transport/json/json_text.hpp"
#include "transport/open_inference/errors.hpp"
#include "transport/open_inference/inference.hpp"
#include "transport/openai/errors.hpp"
#include "transport/outside/object_text.hpp"
#include "transport/outside/passed_job.hpp"
#include "transport/outside/passed_request.hpp"

namespace troupe::transport {
namespace {

class inference_relay final : public job_encoder {
public:
  inference_relay(std::string_view name_field, std::string endpoint)
      : name_field_(name_field), endpoint_(std::move(endpoint)) {}

  std::string add(engine::job_output output) override {
    const outside::passed_reply reply = outside::reply_from(std::move(output.payload));
    const std::string_view body = reply.body;
    const std::size_t length = reply.json_length.value_or(body.size());
    auto head = outside::object_text::parse(body.substr(0, length));
    if (!head) {
      throw engine::request_error(engine::request_fault::unavailable, "",
                                  "The engine's answer is not a JSON object.");
    }
    head->set(name_field_, json::quote(endpoint_));
    whole_ = http::json_response(head->text());
    if (reply.json_length) {
      whole_.headers = {
          {"content-type", "application/octet-stream"},
          {std::string(open_inference::json_length_header), std::to_string(whole_.body.size())}};
      whole_.body += body.substr(length);
    }
    return {};
  }

  void restart() override { whole_ = {}; }
  http::response finish() override { return std::move(whole_); }

  /// It never streams.
  [[nodiscard]] std::string interrupt(const engine::request_error& /*error*/) const override {
    return {};
  }

  [[nodiscard]] http::response refuse(const engine::request_error& error) const override {
    http::response response = openai::error_response(error);
    response.body = open_inference::error_body(response.code, error.what());
    return response;
  }

private:
  std::string_view name_field_;
  std::string endpoint_;
  http::response whole_;
};

std::optional<std::size_t> stated_json_length(const http::request& request) {
  const auto header = request.find_header(open_inference::json_length_header);
  if (!header) {
    return std::nullopt;
  }
  if (const auto length = outside::read_json_length(*header, request.body.size())) {
    return length;
  }
  throw engine::request_error(
      engine::request_fault::invalid, "",
      fmt::format("Inference-Header-Content-Length must be a number up to the body's {} bytes, "
                  "but is '{}'.",
                  request.body.size(), json::excerpt(*header)));
}

std::uint32_t rows_of_first_input(std::string head) {
  const json::document document(std::move(head));
  const std::optional<json::field> input = document.root().require("inputs").first_item();
  const auto rows = input ? input->require("shape").first_item() : std::nullopt;
  return static_cast<std::uint32_t>(
      std::max<std::int64_t>(1, rows ? rows->integer(0, std::numeric_limits<int>::max()) : 1));
}

} // namespace

passed_request pass_open_inference(const http::request& request, std::string endpoint) {
  const std::optional<std::size_t> length = stated_json_length(request);
  const std::uint32_t rows =
      rows_of_first_input(request.body.substr(0, length.value_or(request.body.size())));
  const outside::passed_job job{.route = "/infer", .body = request.body, .json_length = length};
  return {.job = {outside::to_payload(job), rows},
          .encoder = std::make_unique<inference_relay>("model_name", std::move(endpoint))};
}

passed_request pass_open_inference_metadata(std::string endpoint) {
  return {.job = {outside::to_payload(outside::passed_job{})},
          .encoder = std::make_unique<inference_relay>("name", std::move(endpoint))};
}

} // namespace troupe::transport
