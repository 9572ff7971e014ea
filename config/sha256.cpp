#include "config/sha256.hpp"

#include <array>

#include <fmt/core.h>
#include <openssl/sha.h>

namespace troupe::config {

std::string sha256_hex(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::string hex;
  for (const unsigned char byte : digest) {
    hex += fmt::format("{:02x}", byte);
  }
  return hex;
}

} // namespace troupe::config
