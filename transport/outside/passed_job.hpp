#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What an ingress and an outside engine's worker put in a job and in its output. Each is a line of
// JSON, to which later releases may add, and then a body.

namespace troupe::transport::outside {

struct passed_job {
  /// What follows the engine's base, such as "/chat/completions" or "/infer".
  std::string route;
  /// For OpenAI, a JSON object that still lacks the model's name. Empty: it is a GET.
  std::string body;
  /// How much of the body is JSON, if binary tensors follow.
  std::optional<std::size_t> json_length;
  bool is_stream = false;
  bool generates = false;
  /// The slots that it takes: one for each choice.
  std::uint32_t width = 1;
};

struct passed_reply {
  /// Of a stream: a line of JSON for each event.
  std::string body;
  std::optional<std::size_t> json_length;
};

std::string to_payload(const passed_job& job);
std::string to_payload(const passed_reply& reply);

/// These throw `engine::request_error`.
passed_job job_from(std::string payload);
passed_reply reply_from(std::string payload);

/// Reads an Inference-Header-Content-Length. Absent unless it is a number up to `body_bytes`.
std::optional<std::size_t> read_json_length(std::string_view header, std::size_t body_bytes);

} // namespace troupe::transport::outside
