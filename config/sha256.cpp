#include "config/sha256.hpp"

#include <array>

#include <openssl/sha.h>

namespace troupe::config {

std::string sha256_hex(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  // The key of each request passes here, and formatting would take longer than hashing.
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * digest.size());
  for (const unsigned char byte : digest) {
    hex += digits[byte / digits.size()];
    hex += digits[byte % digits.size()];
  }
  return hex;
}

} // namespace troupe::config
