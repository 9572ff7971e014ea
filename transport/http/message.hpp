#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::transport::http {

enum class status : std::uint16_t {
  ok = 200,
  created = 201,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  request_timeout = 408,
  conflict = 409,
  precondition_failed = 412,
  content_too_large = 413,
  unsupported_media_type = 415,
  too_many_requests = 429,
  header_too_large = 431,
  internal_error = 500,
  unavailable = 503,
};

struct header {
  std::string name;
  std::string value;
};

struct request {
  /// HEAD arrives as GET, and the server leaves out the body of its reply.
  std::string method;
  /// Percent-decoded, so it may hold any byte.
  std::string path;
  /// As sent, without the question mark.
  std::string query;
  /// Names are in lower case.
  std::vector<header> headers;
  /// Still in its content coding: see `decode_body`.
  std::string body;

  /// The first header of that lower-case name.
  [[nodiscard]] std::optional<std::string_view> find_header(std::string_view name) const;
};

struct response {
  status code = status::ok;
  /// The server adds those that frame the body and manage the connection.
  std::vector<header> headers;
  std::string body;
};

response json_response(std::string body, status code = status::ok);

/// A request breaks a rule or a limit of HTTP. The text is for the client.
class protocol_error : public std::runtime_error {
public:
  protocol_error(status code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  [[nodiscard]] status code() const { return code_; }

private:
  status code_;
};

/// Compares as HTTP compares its keywords: ASCII letters of either case are equal.
bool equals_ignoring_case(std::string_view left, std::string_view right);

/// Undoes a URL's `%XX`, and leaves any other percent sign.
std::string percent_decoded(std::string_view text);

/// The credential of an `Authorization: Bearer` header.
std::optional<std::string_view> bearer_token(const request& from);

/// Compares in a time that tells nothing about `secret`, not even its length.
bool matches_secret(std::string_view offered, std::string_view secret);

} // namespace troupe::transport::http
