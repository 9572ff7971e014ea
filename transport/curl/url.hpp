#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace troupe::transport {

struct http_url {
  /// "http" or "https".
  std::string scheme;
  std::string host;
  /// The scheme's own if the URL has none.
  std::string port;
  /// Starts with a slash.
  std::string path;

  /// Whether a credential for one may be sent to the other.
  [[nodiscard]] bool has_origin_of(const http_url& other) const;
  [[nodiscard]] bool is_loopback() const;
};

/// Absent unless `text` is an HTTP or HTTPS URL, as libcurl will read it.
std::optional<http_url> parse_http_url(const std::string& text);

/// Percent-encodes all but letters, digits, "-._~" and the characters of `keep`.
std::string url_encode(std::string_view text, std::string_view keep = "");

} // namespace troupe::transport
