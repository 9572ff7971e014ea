#include "engine/text/jinja/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/core.h>

#include "engine/text/jinja/limits.hpp"
#include "engine/text/jinja/strings.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine::jinja {
namespace {

constexpr std::size_t npos = std::string_view::npos;

bool is_decimal(char32_t code) {
  return code >= '0' && code <= '9';
}

class lexer {
public:
  explicit lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<token> run() {
    while (!rest_.empty()) {
      read_text(find_tag());
      if (take("{#")) {
        skip_comment();
      } else if (const std::size_t size = lone_word_tag(rest_, "raw"); size > 0) {
        read_raw(size);
      } else if (!rest_.empty()) {
        read_tag();
      }
    }
    emit(token_kind::end, "");
    return std::move(tokens_);
  }

private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw error(fmt::format("line {}: {}", line_, problem));
  }

  void emit(token_kind kind, std::string_view text) {
    tokens_.push_back({.kind = kind, .text = std::string(text), .line = line_});
  }

  std::string_view advance(std::size_t size) {
    const std::string_view passed = rest_.substr(0, size);
    line_ += std::ranges::count(passed, '\n');
    rest_.remove_prefix(passed.size());
    return passed;
  }

  std::string_view advance_over(unicode::character_class wanted) {
    return advance(rest_.size() - unicode::trim_start(rest_, wanted).size());
  }

  bool take(std::string_view text) {
    return rest_.starts_with(text) && !advance(text.size()).empty();
  }

  [[nodiscard]] std::size_t find_tag() const {
    for (auto brace = rest_.find('{'); brace != npos; brace = rest_.find('{', brace + 1)) {
      if (rest_.substr(brace + 1, 1).find_first_of("{%#") == 0) {
        return brace;
      }
    }
    return rest_.size();
  }

  /// Emits the text before a tag, less the white space that the tag claims.
  void read_text(std::size_t size) {
    const std::size_t offset = source_.size() - rest_.size();
    const bool starts_line = offset == 0 || source_[offset - 1] == '\n';
    std::string_view text = advance(size);
    const char sign = rest_.size() > 2 ? rest_[2] : '+';
    if (sign == '-') {
      text = unicode::trim_end(text, is_space);
    } else if (sign != '+' && rest_[1] != '{') {
      const std::size_t last_line = text.rfind('\n') + 1;
      if ((last_line > 0 || starts_line) &&
          unicode::trim_end(text.substr(last_line), is_space).empty()) {
        text = text.substr(0, last_line);
      }
    }
    if (!text.empty()) {
      emit(token_kind::text, text);
    }
  }

  /// Skips the white space that a tag claims, given the character before its closing pair.
  void skip_after_tag(char sign, bool is_block) {
    if (sign == '-') {
      advance_over(is_space);
    } else if (sign != '+' && is_block) {
      take("\n");
    }
  }

  void skip_comment() {
    const std::size_t end = rest_.find("#}");
    if (end == npos) {
      fail("a comment is never closed");
    }
    const std::string_view comment = advance(end + 2);
    skip_after_tag(end > 0 ? comment[end - 1] : ' ', true);
  }

  /// The size of the tag `{% word %}` at the start of `text`, or 0.
  static std::size_t lone_word_tag(std::string_view text, std::string_view word) {
    std::string_view rest = text;
    for (const std::string_view part : {std::string_view("{%"), word, std::string_view("%}")}) {
      if (!rest.starts_with(part)) {
        return 0;
      }
      rest.remove_prefix(part.size());
      if (part != "%}") {
        rest = unicode::trim_start(
            rest, [](char32_t code) { return is_space(code) || code == '-' || code == '+'; });
      }
    }
    return text.size() - rest.size();
  }

  void read_raw(std::size_t tag_size) {
    skip_after_tag(advance(tag_size)[tag_size - 3], false);
    for (auto tag = rest_.find("{%"); tag != npos; tag = rest_.find("{%", tag + 1)) {
      if (const std::size_t size = lone_word_tag(rest_.substr(tag), "endraw"); size > 0) {
        read_text(tag);
        skip_after_tag(advance(size)[size - 3], true);
        return;
      }
    }
    fail("raw is never closed");
  }

  void read_tag() {
    const bool is_block = rest_[1] == '%';
    const std::string_view closer = is_block ? "%}" : "}}";
    emit(token_kind::symbol, advance(2));
    if (!take("-")) {
      take("+");
    }
    open_braces_ = 0;
    for (advance_over(is_space); !rest_.empty(); advance_over(is_space)) {
      const char sign = rest_.front();
      const std::size_t sign_size = sign == '-' || sign == '+' ? 1 : 0;
      if (open_braces_ == 0 && rest_.substr(sign_size).starts_with(closer)) {
        advance(sign_size);
        emit(token_kind::symbol, advance(2));
        skip_after_tag(sign, is_block);
        return;
      }
      read_token();
    }
    fail(fmt::format("\"{}\" is missing", closer));
  }

  void read_token() {
    const char32_t first = unicode::first_character(rest_).code;
    if (is_decimal(first)) {
      read_number();
    } else if (unicode::is_word(first)) {
      emit(token_kind::name, advance_over(unicode::is_word));
    } else if (first == '"' || first == '\'') {
      read_string();
    } else {
      read_symbol();
    }
  }

  void read_number() {
    const auto digits = [this] {
      return advance_over([](char32_t code) { return is_decimal(code) || code == '_'; });
    };
    const auto digit_at = [this](std::size_t index) {
      return index < rest_.size() && is_decimal(static_cast<std::uint8_t>(rest_[index]));
    };
    // In "items.0.1" each number is an index.
    const bool is_index = tokens_.back().kind == token_kind::symbol && tokens_.back().text == ".";
    std::string text(digits());
    if (!is_index && rest_.starts_with('.') && digit_at(1)) {
      text += advance(1);
      text += digits();
    }
    const std::size_t marker_size = rest_.substr(0, 2).find_first_of("+-") == 1 ? 2 : 1;
    if (rest_.substr(0, 1).find_first_of("eE") == 0 && digit_at(marker_size)) {
      text += advance(marker_size);
      text += digits();
    }
    std::erase(text, '_');
    emit(token_kind::number, text);
  }

  void read_string() {
    const std::string_view quote = advance(1);
    std::string text;
    while (!take(quote)) {
      if (rest_.size() < 2) {
        fail("a string is never closed");
      }
      if (take("\\")) {
        read_escape(text);
      } else {
        text += advance(1);
      }
    }
    emit(token_kind::string, text);
  }

  /// As in Python, an escape that means nothing stays as written.
  void read_escape(std::string& text) {
    constexpr std::string_view letters = "abfnrtv\\'\"";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"";
    const char letter = rest_.front();
    if (const std::size_t index = letters.find(letter); index != npos) {
      text += meanings[index];
      advance(1);
    } else if (const std::size_t width = std::string_view("xuU").find(letter); width != npos) {
      advance(1);
      read_code(text, std::size_t{2} << width, 16);
    } else if (letter >= '0' && letter <= '7') {
      read_code(text, std::min<std::size_t>(3, rest_.find_first_not_of("01234567")), 8);
    } else if (!take("\n")) {
      text += '\\';
    }
  }

  void read_code(std::string& text, std::size_t size, int base) {
    const std::string_view digits = advance(size);
    std::uint32_t code = 0;
    const auto result = std::from_chars(digits.begin(), digits.end(), code, base);
    if (result.ptr != digits.end() || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
      fail("an escape in a string names no character");
    }
    unicode::append(text, code);
  }

  void read_symbol() {
    constexpr std::array<std::string_view, 6> pairs{"**", "//", "==", "!=", "<=", ">="};
    if (std::ranges::find(pairs, rest_.substr(0, 2)) != pairs.end()) {
      emit(token_kind::symbol, advance(2));
      return;
    }
    const std::string_view symbol = advance(unicode::first_character(rest_).size);
    if (std::string_view("+-*/%~<>=.,:|()[]{}").find(symbol) == npos) {
      fail(fmt::format("\"{}\" cannot be in a tag", symbol));
    }
    open_braces_ += (symbol == "{" ? 1 : 0) - (symbol == "}" ? 1 : 0);
    emit(token_kind::symbol, symbol);
  }

  std::string_view source_;
  std::string_view rest_;
  std::uint32_t line_ = 1;
  /// Inside a dict, "}}" closes no tag.
  int open_braces_ = 0;
  std::vector<token> tokens_;
};

} // namespace

std::vector<token> read_tokens(std::string_view source) {
  if (const auto offset = unicode::find_invalid(source)) {
    throw error(fmt::format("it is not valid UTF-8 at byte {}", *offset));
  }
  // Jinja reads every kind of line end as "\n", and drops the last.
  std::string text = unicode::replace_all(source, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  if (text.ends_with('\n')) {
    text.pop_back();
  }
  return lexer(text).run();
}

} // namespace troupe::engine::jinja
