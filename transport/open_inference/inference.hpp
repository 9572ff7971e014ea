#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/prediction.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::open_inference {

/// Says how much of a body is JSON, when binary tensors follow it.
inline constexpr std::string_view json_length_header = "inference-header-content-length";

struct requested_output {
  std::string name;
  bool is_binary = false;
};

/// What a request says about its reply.
struct reply_options {
  std::optional<std::string> id;
  /// Empty: all of them.
  std::vector<requested_output> outputs;
  /// For when `outputs` is empty.
  bool is_binary = false;
};

struct decoded_inference {
  engine::prediction_request request;
  reply_options reply;
};

/// Reads the body of `/v2/models/NAME/infer`. It may be binary, so it has been through
/// `http::decode_body` but not `http::to_utf8`. `json_length` is the value of `json_length_header`.
/// Throws `engine::request_error` or `http::protocol_error`.
decoded_inference decode_inference(std::string body, std::optional<std::string_view> json_length,
                                   const engine::signature& model);

/// Throws `engine::request_error` if the answer lacks a requested output, or cannot be put as
/// asked.
http::response encode_inference(const engine::prediction& answer, const reply_options& options,
                                std::string_view model_name);

} // namespace troupe::transport::open_inference
