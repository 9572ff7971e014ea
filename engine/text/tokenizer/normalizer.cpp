#include "engine/text/tokenizer/normalizer.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/text/text_error.hpp"
#include "engine/text/tokenizer/character_map.hpp"
#include "engine/text/tokenizer/pattern.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

constexpr std::array<std::pair<std::string_view, unicode::normal_form>, 4> normal_forms{{
    {"NFC", unicode::normal_form::nfc},
    {"NFD", unicode::normal_form::nfd},
    {"NFKC", unicode::normal_form::nfkc},
    {"NFKD", unicode::normal_form::nfkd},
}};

std::string replace(std::string_view text, const pattern& unwanted, std::string_view with) {
  std::string result;
  std::size_t done = 0;
  while (const auto found = unwanted.find(text, done)) {
    result.append(text.substr(done, found->begin - done)).append(with);
    done = found->end;
  }
  result.append(text.substr(done));
  return result;
}

/// Drops what cannot be seen, and makes each kind of white space a plain one.
std::string clean_text(std::string_view text) {
  constexpr char32_t replacement_character = 0xFFFD;
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const unicode::character next = unicode::first_character(text);
    const bool is_layout = next.code == '\t' || next.code == '\n' || next.code == '\r';
    if (is_layout || (!unicode::is_unprintable(next.code) && next.code != replacement_character)) {
      result += unicode::is_white_space(next.code) ? " " : text.substr(0, next.size);
    }
    text.remove_prefix(next.size);
  }
  return result;
}

/// The blocks that `tokenizers` counts. The one at U+2B920 begins 256 earlier in Unicode.
bool is_ideograph(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> blocks{{{0x3400, 0x4DBF},
                                                                 {0x4E00, 0x9FFF},
                                                                 {0xF900, 0xFAFF},
                                                                 {0x20000, 0x2A6DF},
                                                                 {0x2A700, 0x2B81F},
                                                                 {0x2B920, 0x2CEAF},
                                                                 {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(
      blocks, [code](const auto& block) { return code >= block.first && code <= block.second; });
}

std::string set_ideographs_apart(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const unicode::character next = unicode::first_character(text);
    const std::string_view margin = is_ideograph(next.code) ? " " : "";
    result.append(margin).append(text.substr(0, next.size)).append(margin);
    text.remove_prefix(next.size);
  }
  return result;
}

} // namespace

normalizer::normalizer(std::optional<json_node> description) {
  if (description) {
    add(*description);
  }
}

std::string_view normalizer::apply(std::string_view text, std::string& storage) const {
  // NFKD makes 33 bytes of three. Steps that replace text could otherwise double it again and
  // again.
  const std::size_t most_bytes = (32 * text.size()) + 1024;
  for (const auto& step : steps_) {
    storage = step(text);
    if (storage.size() > most_bytes) {
      throw text_error("the tokenizer's normalizer makes this text over 32 times as long");
    }
    text = storage;
  }
  return text;
}

bool normalizer::drops_start_of(std::string_view text) const {
  // The letter keeps that character from being the end too.
  const std::string start = std::string(text.substr(0, unicode::first_character(text).size)) + 'a';
  std::string with;
  std::string without;
  return apply(start, with) == apply("a", without);
}

void normalizer::add(json_node description) {
  const std::string_view type = description.type();
  for (const auto& named : normal_forms) {
    if (type == named.first) {
      steps_.emplace_back(
          [form = named.second](std::string_view text) { return unicode::normalize(text, form); });
      return;
    }
  }
  if (type == "Sequence") {
    description.at("normalizers").each_item([this](json_node step) { add(step); });
  } else if (type == "Prepend") {
    steps_.emplace_back(
        [prefix = std::string(description.at("prepend").text())](std::string_view text) {
          return text.empty() ? std::string() : prefix + std::string(text);
        });
  } else if (type == "Replace") {
    steps_.emplace_back([unwanted = pattern::read(description.at("pattern")),
                         with = std::string(description.at("content").text())](
                            std::string_view text) { return replace(text, unwanted, with); });
  } else if (type == "BertNormalizer") {
    add_bert(description);
  } else if (type == "Lowercase") {
    steps_.emplace_back(unicode::lower_case);
  } else if (type == "Precompiled") {
    steps_.emplace_back([map = character_map(description.at("precompiled_charsmap").text())](
                            std::string_view text) { return map.apply(text); });
  } else if (type == "Strip") {
    steps_.emplace_back([left = description.flag("strip_left", true),
                         right = description.flag("strip_right", true)](std::string_view text) {
      text = left ? unicode::trim_start(text, unicode::is_white_space) : text;
      return std::string(right ? unicode::trim_end(text, unicode::is_white_space) : text);
    });
  } else if (type == "StripAccents") {
    steps_.emplace_back(
        [](std::string_view text) { return unicode::remove_all(text, unicode::is_mark); });
  } else {
    json_node::refuse("normalizer", type,
                      "BertNormalizer, Lowercase, NFC, NFD, NFKC, NFKD, Precompiled, Prepend, "
                      "Replace, Strip, StripAccents, Sequence");
  }
}

void normalizer::add_bert(json_node description) {
  const bool lowers_case = description.flag("lowercase", true);
  if (description.flag("clean_text", true)) {
    steps_.emplace_back(clean_text);
  }
  if (description.flag("handle_chinese_chars", true)) {
    steps_.emplace_back(set_ideographs_apart);
  }
  if (description.flag("strip_accents", lowers_case)) {
    steps_.emplace_back([](std::string_view text) {
      return unicode::remove_all(unicode::normalize(text, unicode::normal_form::nfd),
                                 unicode::is_nonspacing_mark);
    });
  }
  if (lowers_case) {
    steps_.emplace_back(unicode::lower_case);
  }
}

} // namespace troupe::engine
