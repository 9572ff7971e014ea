#include <random>
#include <string>
#include <thread>
#include <vector>

#include <catch2/catch.hpp>

#include "engine/text/incremental_decoder.hpp"
#include "engine/text/stop_matcher.hpp"
#include "engine/text/text_model.hpp"
#include "engine/text/unicode.hpp"
#include "test/support/models.hpp"

namespace troupe::test {
namespace {

using engine::framing;
using engine::special_tokens;
using engine::token_id;
using strings = std::vector<std::string>;

const engine::text_model& real_text() {
  static const engine::text_model model({.folder = real_model(smollm2)});
  return model;
}

/// What each push lets through, and then what `finish` does.
strings released(const strings& stops, const strings& pieces) {
  engine::stop_matcher matcher(stops);
  strings out;
  for (const std::string& piece : pieces) {
    out.push_back(matcher.push(piece));
  }
  out.push_back(matcher.finish());
  return out;
}

/// The text before the stop string that ends first, by trying each end in turn.
std::string before_first_stop(const std::string& text, const strings& stops) {
  for (std::size_t end = 1; end <= text.size(); ++end) {
    std::size_t longest = 0;
    for (const std::string& stop : stops) {
      longest = text.substr(0, end).ends_with(stop) ? std::max(longest, stop.size()) : longest;
    }
    if (longest > 0) {
      return text.substr(0, end - longest);
    }
  }
  return text;
}

std::string joined(const strings& pieces) {
  std::string text;
  for (const std::string& piece : pieces) {
    text += piece;
  }
  return text;
}

} // namespace

TEST_CASE("a character whose bytes fall in several tokens comes out whole") {
  const engine::tokenizer& tokenizer = real_text().tokenizer();
  const std::vector<token_id> tokens = tokenizer.encode("𓀀", framing::none);
  REQUIRE(tokens.size() > 1);
  engine::incremental_decoder decoder(tokenizer, special_tokens::skip);
  std::string bytes;
  for (const token_id token : tokens) {
    bytes += tokenizer.bytes(token);
    CHECK(decoder.push(token) == (bytes == "𓀀" ? "𓀀" : ""));
  }
  CHECK(bytes == "𓀀");
  CHECK(decoder.finish().empty());

  CHECK(decoder.push(tokens.front()).empty());
  CHECK(decoder.finish() == engine::unicode::replacement);
}

TEST_CASE("a stream cut anywhere is valid UTF-8 in each piece, and joins to the whole") {
  const engine::tokenizer& tokenizer = real_text().tokenizer();
  std::vector<token_id> tokens =
      tokenizer.encode("a👩‍🚀é 𓀀龘<|im_end|>ᚠ\n", framing::none);
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    for (std::size_t cut = 0; cut <= tokens.size(); ++cut) {
      const auto sent = std::span(tokens).first(cut);
      engine::incremental_decoder decoder(tokenizer, special_tokens::skip);
      strings pieces;
      for (const token_id token : sent) {
        pieces.push_back(decoder.push(token));
      }
      pieces.push_back(decoder.finish());
      REQUIRE(std::ranges::none_of(pieces, [](const std::string& piece) {
        return engine::unicode::find_invalid(piece).has_value();
      }));
      REQUIRE(joined(pieces) == tokenizer.decode(sent, special_tokens::skip));
    }
    std::ranges::shuffle(tokens, random);
  }
}

TEST_CASE("a SentencePiece-style answer keeps the space that joins it to its prompt") {
  const temporary_folder folder;
  folder.write("tokenizer.json", R"({
    "added_tokens": [{"id": 2, "content": "<s>", "special": true}],
    "model": {"type": "BPE", "vocab": {"▁a": 0, "▁b": 1}, "merges": []},
    "decoder": {"type": "Metaspace", "replacement": "▁"}})");
  const engine::tokenizer tokenizer(folder.path() / "tokenizer.json");
  const auto after = [&](const std::vector<token_id>& prompt) {
    return engine::incremental_decoder(tokenizer, special_tokens::skip, prompt).push(1);
  };
  CHECK(after({}) == "b");
  CHECK(after({2}) == "b");
  CHECK(after({2, 0}) == " b");
}

TEST_CASE("an id that the tokenizer lacks stands for no text") {
  const std::vector<token_id> tokens{-1, 49152, 2'000'000'000};
  CHECK(real_text().tokenizer().decode(tokens, special_tokens::skip).empty());
}

TEST_CASE("text that is not UTF-8 is refused with the place of its fault") {
  // A stray byte, a cut character, overlong forms, a surrogate, and a value past U+10FFFF.
  const std::string fault = GENERATE("\x80", "\xFF", "\xE2\x82", "\xE2\x82z", "\xC0\x80",
                                     "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80");
  CHECK_THROWS_WITH(real_text().tokenizer().encode("é " + fault, framing::none),
                    "the text is not valid UTF-8 at byte 3");
  CHECK_THROWS_AS(real_text().render_chat({.messages = R"([{"content": ")" + fault + R"("}])"}),
                  engine::text_error);
  CHECK_THROWS_WITH(engine::chat_template("abc" + fault, {}),
                    Catch::Contains("not valid UTF-8 at byte 3"));
}

TEST_CASE("threads that share a model get what one thread gets") {
  const auto prompt = [] {
    const std::string text =
        real_text().render_chat({.messages = R"([{"role": "user", "content": "Grüße, 世界 12"}])"});
    return real_text().tokenizer().encode(text, framing::none);
  };
  const std::vector<token_id> expected = prompt();
  std::vector<int> agreed(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(agreed.size());
    for (int& count : agreed) {
      threads.emplace_back([&] {
        for (int round = 0; round < 500; ++round) {
          count += prompt() == expected ? 1 : 0;
        }
      });
    }
  }
  CHECK(agreed == std::vector<int>(4, 500));
}

TEST_CASE("no part of a stop string is sent, and a false start is sent once it is known") {
  CHECK(released({"END"}, {"aE", "N", "Db", "c"}) == strings{"a", "", "", "", ""});
  CHECK(released({"END"}, {"aE", "N", "Eb"}) == strings{"a", "", "ENEb", ""});
  CHECK(released({"END"}, {"aEN"}) == strings{"a", "EN"});
  CHECK(released({"aab"}, {"aa", "a", "b"}) == strings{"", "a", "", ""});
  CHECK(released({"é!"}, {"aé", "è"}) == strings{"a", "éè", ""});
  CHECK(released({""}, {"a"}) == strings{"a", ""});
}

TEST_CASE("the stop string that ends first is the match, and the longest among those") {
  engine::stop_matcher matcher(strings{"abcd", "c", "bc"});
  CHECK(matcher.push("xab") == "x");
  CHECK_FALSE(matcher.match());
  CHECK(matcher.push("cd") == "a");
  CHECK(matcher.match() == 2U);
}

TEST_CASE("how a text is cut into pieces does not change where it stops") {
  std::mt19937 random(2);
  const auto words = [&](std::size_t count, std::size_t max_size) {
    strings made(count);
    for (std::string& word : made) {
      word.resize(random() % (max_size + 1));
      std::ranges::generate(word, [&] { return "aab"[random() % 3]; });
    }
    return made;
  };
  for (int round = 0; round < 5000; ++round) {
    const strings stops = words(random() % 4, 9);
    const strings pieces = words(8, 4);
    REQUIRE(joined(released(stops, pieces)) == before_first_stop(joined(pieces), stops));
  }
}

TEST_CASE("a long stop string that nearly matches all the time is not searched anew") {
  constexpr std::size_t size = 1'000'000;
  std::string stop(size, 'a');
  stop += 'b';
  engine::stop_matcher matcher(strings{stop});
  std::size_t sent = 0;
  for (std::size_t count = 0; count < 3 * size; ++count) {
    sent += matcher.push("a").size();
  }
  CHECK(matcher.push("b").empty());
  CHECK(matcher.match() == 0U);
  CHECK(sent == 2 * size);
}

} // namespace troupe::test
