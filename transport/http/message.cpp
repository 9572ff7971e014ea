#include "transport/http/message.hpp"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <utility>

namespace troupe::transport::http {
namespace {

std::array<unsigned char, SHA256_DIGEST_LENGTH> digest_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

} // namespace

std::optional<std::string_view> request::find_header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &header::name);
  if (found == headers.end()) {
    return std::nullopt;
  }
  return found->value;
}

response json_response(std::string body, status code) {
  return {code, {{"content-type", "application/json"}}, std::move(body)};
}

bool equals_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, [](unsigned char one, unsigned char other) {
    return std::tolower(one) == std::tolower(other);
  });
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escape = text.size() >= 3 && text.front() == '%' &&
                        std::from_chars(&text[1], text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

std::optional<std::string_view> bearer_token(const request& from) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view value = from.find_header("authorization").value_or("");
  if (!equals_ignoring_case(value.substr(0, scheme.size()), scheme)) {
    return std::nullopt;
  }
  return value.substr(std::min(value.find_first_not_of(' ', scheme.size()), value.size()));
}

bool matches_secret(std::string_view offered, std::string_view secret) {
  const auto offered_digest = digest_of(offered);
  const auto secret_digest = digest_of(secret);
  return CRYPTO_memcmp(offered_digest.data(), secret_digest.data(), secret_digest.size()) == 0;
}

} // namespace troupe::transport::http
