#include "engine/text/tokenizer/pre_tokenizer.hpp"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "engine/text/tokenizer/byte_alphabet.hpp"
#include "engine/text/tokenizer/pattern.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

/// What becomes of the delimiters that a pattern finds.
enum class delimiters : std::uint8_t { removed, isolated, with_previous, with_next, contiguous };

delimiters read_behavior(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, delimiters>, 5> behaviors{{
      {"Removed", delimiters::removed},
      {"Isolated", delimiters::isolated},
      {"MergedWithPrevious", delimiters::with_previous},
      {"MergedWithNext", delimiters::with_next},
      {"Contiguous", delimiters::contiguous},
  }};
  for (const auto& behavior : behaviors) {
    if (behavior.first == name) {
      return behavior.second;
    }
  }
  json_node::refuse("split behavior", name,
                    "Removed, Isolated, MergedWithPrevious, MergedWithNext, Contiguous");
}

struct split {
  pattern delimiter;
  delimiters behavior = delimiters::isolated;
  /// The delimiters are what the pattern does not match.
  bool inverted = false;

  void operator()(text_piece piece, const piece_sink& sink) const {
    std::size_t word_begin = 0;
    std::size_t done = 0;
    bool after_delimiter = false;
    const auto end_word = [&] {
      const bool is_dropped = after_delimiter && behavior == delimiters::removed;
      if (word_begin < done && !is_dropped) {
        sink(piece.part(word_begin, done));
      }
      word_begin = done;
    };
    const auto take_until = [&](std::size_t end, bool is_delimiter) {
      if (end == done) {
        return;
      }
      if (!joins(after_delimiter, is_delimiter)) {
        end_word();
      }
      done = end;
      after_delimiter = is_delimiter;
    };
    while (const auto found = delimiter.find(piece.text, done)) {
      take_until(found->begin, inverted);
      take_until(found->end, !inverted);
    }
    take_until(piece.text.size(), inverted);
    end_word();
  }

  [[nodiscard]] bool joins(bool after_delimiter, bool is_delimiter) const {
    return (behavior == delimiters::with_previous && is_delimiter && !after_delimiter) ||
           (behavior == delimiters::with_next && after_delimiter && !is_delimiter) ||
           (behavior == delimiters::contiguous && after_delimiter == is_delimiter);
  }
};

/// Cuts at white space, which it drops, and around each character that stands alone.
struct split_at_spaces {
  unicode::character_class stands_alone = [](char32_t) { return false; };

  void operator()(text_piece piece, const piece_sink& sink) const {
    std::size_t word_begin = 0;
    const auto end_word = [&](std::size_t end) {
      if (word_begin < end) {
        sink(piece.part(word_begin, end));
      }
      word_begin = end;
    };
    for (std::size_t offset = 0; offset < piece.text.size();) {
      const unicode::character next = unicode::first_character(piece.text.substr(offset));
      const std::size_t end = offset + next.size;
      if (unicode::is_white_space(next.code)) {
        end_word(offset);
        word_begin = end;
      } else if (stands_alone(next.code)) {
        end_word(offset);
        end_word(end);
      }
      offset = end;
    }
    end_word(piece.text.size());
  }
};

using stages = std::vector<pre_tokenizer>;

pre_tokenizer prepend(std::string prefix, prepend_scheme scheme) {
  return [prefix = std::move(prefix), scheme](text_piece piece, const piece_sink& sink) {
    const bool wanted =
        scheme == prepend_scheme::always || (scheme == prepend_scheme::first && piece.is_first);
    if (!wanted || piece.text.starts_with(prefix)) {
      sink(piece);
      return;
    }
    sink({.text = prefix + std::string(piece.text), .is_first = piece.is_first});
  };
}

void add_byte_level(json_node description, stages& all) {
  if (description.flag("add_prefix_space", true)) {
    all.push_back(prepend(" ", prepend_scheme::always));
  }
  if (description.flag("use_regex", true)) {
    all.emplace_back(split{pattern::regex(
        R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)")});
  }
  all.emplace_back([](text_piece piece, const piece_sink& sink) {
    std::string spelling;
    byte_alphabet::append_spelling(spelling, piece.text);
    sink({.text = spelling, .is_first = piece.is_first});
  });
}

void add_metaspace(json_node description, stages& all) {
  const std::string marker(description.at("replacement").text());
  pattern word_start = pattern::literal(marker);
  all.emplace_back([marker](text_piece piece, const piece_sink& sink) {
    sink({.text = unicode::replace_all(piece.text, " ", marker), .is_first = piece.is_first});
  });
  all.push_back(prepend(marker, read_prepend_scheme(description)));
  if (description.flag("split", true)) {
    all.emplace_back(split{std::move(word_start), delimiters::with_next});
  }
}

void add_stages(json_node description, stages& all) {
  const std::string_view type = description.type();
  if (type == "Sequence") {
    description.at("pretokenizers").each_item([&](json_node each) { add_stages(each, all); });
  } else if (type == "ByteLevel") {
    add_byte_level(description, all);
  } else if (type == "Metaspace") {
    add_metaspace(description, all);
  } else if (type == "Split") {
    all.emplace_back(split{pattern::read(description.at("pattern")),
                           read_behavior(description.at("behavior").text()),
                           description.flag("invert", false)});
  } else if (type == "Digits") {
    const bool one_by_one = description.flag("individual_digits", false);
    all.emplace_back(split{pattern::regex(one_by_one ? R"(\p{N})" : R"(\p{N}+)")});
  } else if (type == "BertPreTokenizer") {
    all.emplace_back(split_at_spaces{.stands_alone = unicode::is_punctuation});
  } else if (type == "WhitespaceSplit") {
    all.emplace_back(split_at_spaces{});
  } else {
    json_node::refuse("pre_tokenizer", type,
                      "BertPreTokenizer, ByteLevel, Digits, Metaspace, Split, WhitespaceSplit, "
                      "Sequence");
  }
}

} // namespace

pre_tokenizer read_pre_tokenizer(std::optional<json_node> description) {
  // Each stage calls the next, so their count is a depth of recursion.
  constexpr std::size_t max_stages = 64;
  stages all;
  if (description) {
    add_stages(*description, all);
  }
  if (all.size() > max_stages) {
    json_node::refuse("pre_tokenizer length", std::to_string(all.size()), "up to 64 stages");
  }
  pre_tokenizer chain = [](text_piece piece, const piece_sink& sink) { sink(piece); };
  for (pre_tokenizer& stage : all) {
    chain = [before = std::move(chain), after = std::move(stage)](text_piece piece,
                                                                  const piece_sink& sink) {
      before(piece, [&](text_piece part) { after(part, sink); });
    };
  }
  return chain;
}

prepend_scheme read_prepend_scheme(json_node metaspace) {
  if (!metaspace.flag("add_prefix_space", true)) {
    return prepend_scheme::never;
  }
  const auto field = metaspace.find("prepend_scheme");
  const std::string_view name = field ? field->text() : "always";
  if (name == "always") {
    return prepend_scheme::always;
  }
  if (name == "first") {
    return prepend_scheme::first;
  }
  if (name == "never") {
    return prepend_scheme::never;
  }
  json_node::refuse("prepend_scheme", name, "always, first, never");
}

} // namespace troupe::engine
