#include "transport/tensors/base64.hpp"

#include <array>
#include <cstdint>
#include <utility>

#include <openssl/evp.h>

namespace troupe::transport::tensors {
namespace {

/// In any place of a group, it sets bits above the group's 24.
constexpr std::uint32_t no_digit = ~0U;

constexpr auto base64_values = [] {
  std::array<std::uint32_t, 256> values{};
  values.fill(no_digit);
  std::uint32_t next = 0;
  for (const unsigned char digit :
       std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")) {
    values.at(digit) = next++;
  }
  return values;
}();

std::uint32_t value_of_digit(char letter) {
  return base64_values.at(static_cast<unsigned char>(letter));
}

} // namespace

void append_base64(std::string& out, std::string_view bytes) {
  const std::size_t start = out.size();
  out.resize(start + (bytes.size() + 2) / 3 * 4);
  // It ends with a zero byte, which lands on the string's own.
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data() + start),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
}

// OpenSSL's decoder takes nothing but whole lines and groups, and tidying a photograph for it takes
// ten times as long as this.
bool decode_base64(std::string& text, std::size_t first) {
  const std::string_view digits =
      std::string_view(text).substr(0, text.find_last_not_of("= \r\n") + 1);
  char* target = text.data();
  std::uint32_t bits = 0;
  unsigned count = 0;
  for (std::size_t place = first; place < digits.size();) {
    for (; count == 0 && place + 4 <= digits.size(); place += 4) {
      const std::uint32_t group =
          (value_of_digit(digits[place]) << 18U) | (value_of_digit(digits[place + 1]) << 12U) |
          (value_of_digit(digits[place + 2]) << 6U) | value_of_digit(digits[place + 3]);
      if (group >= 1U << 24U) {
        break;
      }
      *target++ = static_cast<char>(group >> 16U);
      *target++ = static_cast<char>(group >> 8U);
      *target++ = static_cast<char>(group);
    }
    const char letter = place < digits.size() ? digits[place++] : ' ';
    if (letter == ' ' || letter == '\r' || letter == '\n') {
      continue;
    }
    if (value_of_digit(letter) == no_digit) {
      return false;
    }
    bits = (bits << 6U) | value_of_digit(letter);
    if ((count += 6) >= 8) {
      *target++ = static_cast<char>(bits >> (count -= 8));
    }
  }
  text.resize(target - text.data());
  return count != 6;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text);
  return decode_base64(bytes) ? std::optional(std::move(bytes)) : std::nullopt;
}

} // namespace troupe::transport::tensors
