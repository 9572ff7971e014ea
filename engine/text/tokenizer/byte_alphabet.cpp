#include "engine/text/tokenizer/byte_alphabet.hpp"

#include <array>
#include <cstdint>

#include "engine/text/unicode.hpp"

namespace troupe::engine::byte_alphabet {
namespace {

constexpr std::array<char32_t, 0x100> code_of_byte = [] {
  std::array<char32_t, 0x100> codes{};
  char32_t next_free = 0x100;
  for (char32_t byte = 0; byte < codes.size(); ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = is_visible ? byte : next_free++;
  }
  return codes;
}();

constexpr auto byte_of_code = [] {
  std::array<std::optional<char>, 0x200> bytes{};
  for (std::size_t byte = 0; byte < code_of_byte.size(); ++byte) {
    bytes[code_of_byte[byte]] = static_cast<char>(byte);
  }
  return bytes;
}();

} // namespace

void append_spelling(std::string& spelling, std::string_view bytes) {
  for (const char byte : bytes) {
    const char32_t code = code_of_byte[static_cast<std::uint8_t>(byte)];
    if (code < 0x80) {
      spelling += byte;
    } else {
      unicode::append(spelling, code);
    }
  }
}

std::optional<std::string> bytes_of(std::string_view spelling) {
  std::string bytes;
  while (!spelling.empty()) {
    const unicode::character next = unicode::first_character(spelling);
    const auto byte = next.code < byte_of_code.size() ? byte_of_code[next.code] : std::nullopt;
    if (!byte) {
      return std::nullopt;
    }
    bytes += *byte;
    spelling.remove_prefix(next.size);
  }
  return bytes;
}

} // namespace troupe::engine::byte_alphabet
