#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "transport/curl/url.hpp"

namespace troupe::tools::shell {

using json = nlohmann::json;

/// No whole reply came.
class no_reply : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The server has answered 404.
class not_found : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

struct http_request {
  std::string method = "GET";
  std::string path;
  std::optional<std::string> bearer;
  /// Empty: there is none.
  std::string body;
  std::string content_type = "application/json";
  /// Zero: none.
  std::chrono::seconds timeout{30};
  /// Gets the body of a 200 as it arrives, in place of `http_reply::body`.
  std::function<void(std::string_view)> on_piece;
};

struct http_reply {
  int status = 0;
  std::string body;
  std::optional<std::string> replica;

  [[nodiscard]] bool is_success() const { return status / 100 == 2; }
  /// Throws what the server said: `config::config_error` for a 400, `not_found` for a 404, else
  /// `std::runtime_error`.
  [[noreturn]] void throw_refusal() const;
};

/// Talks to one ingress. Every call throws `interrupted` for Ctrl-C.
class api_client {
public:
  /// `authority` holds the certificates to trust in place of the system's.
  api_client(transport::http_url origin, std::optional<std::filesystem::path> authority);

  [[nodiscard]] std::string url() const;
  [[nodiscard]] api_client at_port(std::string port) const;

  /// Returns a reply of any status. Throws `no_reply`.
  http_reply exchange(const http_request& request) const;

  /// To a path below `/admin/v1`, with the admin token. Returns the body, or throws a refusal.
  std::string administer(http_request request) const;
  json get(std::string path, std::chrono::seconds timeout = std::chrono::seconds(30)) const;
  json send(std::string method, std::string path, const json& body) const;

private:
  transport::http_url origin_;
  std::optional<std::filesystem::path> authority_;
};

/// Takes a URL as people give it: perhaps without a scheme, perhaps ending in `/v1`. Throws
/// `config::config_error`.
transport::http_url parse_origin(const std::string& text);

} // namespace troupe::tools::shell
