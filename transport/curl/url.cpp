#include "transport/curl/url.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <strings.h>

#include <cctype>
#include <memory>

namespace troupe::transport {

bool http_url::has_origin_of(const http_url& other) const {
  return scheme == other.scheme && strcasecmp(host.c_str(), other.host.c_str()) == 0 &&
         port == other.port;
}

bool http_url::is_loopback() const {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host == "[::1]" || (is_address && host.starts_with("127."));
}

std::optional<http_url> parse_http_url(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) {
    return std::nullopt;
  }
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(parsed.get(), which, &value, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(value, curl_free);
    return std::string(value == nullptr ? "" : value);
  };
  http_url url{.scheme = part(CURLUPART_SCHEME),
               .host = part(CURLUPART_HOST),
               .port = part(CURLUPART_PORT),
               .path = part(CURLUPART_PATH)};
  if (url.scheme != "http" && url.scheme != "https") {
    return std::nullopt;
  }
  return url;
}

std::string url_encode(std::string_view text, std::string_view keep) {
  constexpr std::string_view unreserved = "-._~";
  std::string encoded;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if ((byte < 0x80 && std::isalnum(byte) != 0) ||
        unreserved.find(character) != std::string_view::npos ||
        keep.find(character) != std::string_view::npos) {
      encoded += character;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

} // namespace troupe::transport
