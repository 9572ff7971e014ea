#include "engine/text/tokenizer/character_map.hpp"

#include <cstring>

#include "engine/text/unicode.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {
namespace {

[[noreturn]] void refuse_character_map() {
  throw model_error("precompiled_charsmap is damaged; download the file again");
}

std::string from_base64(std::string_view encoded) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::uint32_t bits = 0;
  std::uint32_t bit_count = 0;
  for (const char digit : encoded.substr(0, encoded.find('='))) {
    const std::size_t value = digits.find(digit);
    if (value == std::string_view::npos) {
      refuse_character_map();
    }
    bits = (bits << 6U) | static_cast<std::uint32_t>(value);
    bit_count += 6;
    if (bit_count >= 8) {
      bit_count -= 8;
      bytes += static_cast<char>(bits >> bit_count);
    }
  }
  return bytes;
}

/// A cell of the double array. A node's child by some byte lies at its own place XOR its
/// `offset` XOR that byte, and its value is in its child by the byte 0.
struct trie_unit {
  static constexpr std::uint32_t holds_value = 1U << 31U;
  static constexpr std::uint32_t ends_key = 1U << 8U;
  static constexpr std::uint32_t is_far = 1U << 9U;

  std::uint32_t bits = holds_value;

  [[nodiscard]] bool is_reached_by(std::uint8_t byte) const {
    return (bits & (holds_value | 0xFFU)) == byte;
  }
  [[nodiscard]] bool has_value() const { return (bits & ends_key) != 0; }
  [[nodiscard]] std::uint32_t offset() const {
    return (bits >> 10U) << ((bits & is_far) != 0 ? 8U : 0U);
  }
  [[nodiscard]] std::uint32_t value() const { return bits & ~holds_value; }
};

} // namespace

character_map::character_map(std::string_view encoded) {
  const std::string bytes = from_base64(encoded);
  std::uint32_t trie_bytes = 0;
  if (bytes.size() < sizeof(trie_bytes)) {
    refuse_character_map();
  }
  std::memcpy(&trie_bytes, bytes.data(), sizeof(trie_bytes));
  const std::string_view rest = std::string_view(bytes).substr(sizeof(trie_bytes));
  if (trie_bytes == 0 || trie_bytes > rest.size() || trie_bytes % sizeof(std::uint32_t) != 0) {
    refuse_character_map();
  }
  units_.resize(trie_bytes / sizeof(std::uint32_t));
  std::memcpy(units_.data(), rest.data(), trie_bytes);
  replacements_ = rest.substr(trie_bytes);
  if (unicode::find_invalid(replacements_)) {
    refuse_character_map();
  }
}

std::string character_map::apply(std::string_view text) const {
  // `tokenizers` looks up a cluster of up to this size as a whole, where SentencePiece takes the
  // longest key. Models are used, and mostly tuned, through the former.
  constexpr std::size_t short_cluster_bytes = 5;
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    std::string_view cluster = text.substr(0, unicode::first_grapheme_size(text));
    text.remove_prefix(cluster.size());
    if (const auto whole =
            cluster.size() <= short_cluster_bytes ? replacement_for(cluster) : std::nullopt) {
      result += *whole;
      continue;
    }
    while (!cluster.empty()) {
      const std::string_view character = cluster.substr(0, unicode::first_character(cluster).size);
      result += replacement_for(character).value_or(character);
      cluster.remove_prefix(character.size());
    }
  }
  return result;
}

std::optional<std::string_view> character_map::replacement_for(std::string_view text) const {
  const auto unit_at = [this](std::uint32_t place) {
    return place < units_.size() ? trie_unit{units_[place]} : trie_unit{};
  };
  std::uint32_t children = unit_at(0).offset();
  for (const char each : text) {
    const auto byte = static_cast<std::uint8_t>(each);
    const trie_unit node = unit_at(children ^ byte);
    if (byte == 0 || !node.is_reached_by(byte)) {
      break;
    }
    children ^= byte ^ node.offset();
    if (node.has_value()) {
      const std::uint32_t offset = unit_at(children).value();
      if (offset >= replacements_.size() || !unicode::starts_character(replacements_[offset])) {
        break;
      }
      return &replacements_[offset];
    }
  }
  return std::nullopt;
}

} // namespace troupe::engine
