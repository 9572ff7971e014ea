#include "engine/text/tokenizer/decoding_rules.hpp"

#include <charconv>
#include <cstdint>
#include <optional>

#include "engine/text/tokenizer/byte_alphabet.hpp"
#include "engine/text/tokenizer/pre_tokenizer.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

/// How far a decoder has come. The rules hold only for steps that come in this order.
enum class phase : std::uint8_t { start, spaces, bytes, fused, stripped };

void add_step(json_node step, decoding_rules& rules, phase& reached) {
  const std::string_view type = step.type();
  if (type == "Sequence") {
    step.at("decoders").each_item([&](json_node each) { add_step(each, rules, reached); });
  } else if (type == "ByteLevel" && reached == phase::start) {
    rules.byte_level = true;
    reached = phase::fused;
  } else if (type == "Metaspace" && reached == phase::start) {
    rules.space_marker = step.at("replacement").text();
    rules.first_token_drops_markers = read_prepend_scheme(step) != prepend_scheme::never;
    reached = phase::spaces;
  } else if (type == "Replace" && reached == phase::start && step.at("content").text() == " ") {
    rules.space_marker = step.at("pattern").at("String").text();
    reached = phase::spaces;
  } else if (type == "ByteFallback" && reached < phase::bytes) {
    rules.byte_fallback = true;
    reached = phase::bytes;
  } else if (type == "Fuse" && reached <= phase::fused) {
    reached = phase::fused;
  } else if (type == "Strip" && reached == phase::fused && step.at("content").text() == " " &&
             step.at("start").number() <= 1 && step.at("stop").number() == 0) {
    rules.text_drops_first_space = step.at("start").number() == 1;
    reached = phase::stripped;
  } else {
    json_node::refuse("decoder", type,
                      "ByteLevel; or in this order Metaspace or Replace with a space, "
                      "ByteFallback, Fuse, Strip of one leading space");
  }
}

std::optional<char> fallback_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) {
    return std::nullopt;
  }
  std::uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) {
    return std::nullopt;
  }
  return static_cast<char>(byte);
}

} // namespace

decoding_rules decoding_rules::read(json_node description) {
  decoding_rules rules;
  phase reached = phase::start;
  add_step(description, rules, reached);
  return rules;
}

std::string decoding_rules::bytes(std::string_view spelling) const {
  if (auto raw = byte_level ? byte_alphabet::bytes_of(spelling) : std::nullopt) {
    return std::move(*raw);
  }
  if (const auto byte = byte_fallback ? fallback_byte(spelling) : std::nullopt) {
    return {*byte};
  }
  if (space_marker.empty()) {
    return std::string(spelling);
  }
  return unicode::replace_all(spelling, space_marker, " ");
}

std::string decoding_rules::opening_bytes(std::string_view spelling) const {
  std::string text = first_token_drops_markers && !space_marker.empty()
                         ? bytes(unicode::replace_all(spelling, space_marker, ""))
                         : bytes(spelling);
  if (text_drops_first_space && text.starts_with(' ')) {
    text.erase(0, 1);
  }
  return text;
}

} // namespace troupe::engine
