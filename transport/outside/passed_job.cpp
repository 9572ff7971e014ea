#include "transport/outside/passed_job.hpp"

#include <charconv>
#include <limits>

#include <fmt/core.h>

#include "transport/json/json_field.hpp"
#include "transport/json/json_text.hpp"
#include "transport/openai/shared_fields.hpp"

namespace troupe::transport::outside {
namespace {

std::string or_null(std::optional<std::size_t> number) {
  return number ? std::to_string(*number) : "null";
}

std::string take_head(std::string& payload) {
  std::string head = payload.substr(0, payload.find('\n'));
  payload.erase(0, head.size() + 1);
  return head;
}

std::optional<std::size_t> json_length_in(const json::field& head, const std::string& body) {
  const std::optional<json::field> length = head.find("json_length");
  if (!length) {
    return std::nullopt;
  }
  return static_cast<std::size_t>(length->integer(0, std::ssize(body)));
}

} // namespace

std::string to_payload(const passed_job& job) {
  return fmt::format(R"({{"route":{},"json_length":{},"stream":{},"generates":{},"width":{}}})",
                     json::quote(job.route), or_null(job.json_length), job.is_stream, job.generates,
                     job.width) +
         '\n' + job.body;
}

std::string to_payload(const passed_reply& reply) {
  return fmt::format(R"({{"json_length":{}}})", or_null(reply.json_length)) + '\n' + reply.body;
}

passed_job job_from(std::string payload) {
  const json::document document(take_head(payload));
  const json::field head = document.root();
  const std::optional<std::size_t> json_length = json_length_in(head, payload);
  return {.route = std::string(head.require("route").text()),
          .body = std::move(payload),
          .json_length = json_length,
          .is_stream = openai::read_flag(head, "stream"),
          .generates = openai::read_flag(head, "generates"),
          .width = static_cast<std::uint32_t>(
              head.require("width").integer(1, std::numeric_limits<std::uint32_t>::max()))};
}

passed_reply reply_from(std::string payload) {
  const json::document document(take_head(payload));
  const std::optional<std::size_t> json_length = json_length_in(document.root(), payload);
  return {std::move(payload), json_length};
}

std::optional<std::size_t> read_json_length(std::string_view header, std::size_t body_bytes) {
  std::size_t length = 0;
  const auto [end, error] = std::from_chars(header.begin(), header.end(), length);
  if (error != std::errc() || end != header.end() || length > body_bytes) {
    return std::nullopt;
  }
  return length;
}

} // namespace troupe::transport::outside
