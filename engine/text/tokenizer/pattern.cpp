#include "engine/text/tokenizer/pattern.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <new>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>

#include "engine/text/text_error.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {
namespace {

template <auto release>
struct releaser {
  void operator()(auto* handle) const { release(handle); }
};

std::string describe_error(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// Enough to scan one long run of spaces several times, yet endless backtracking ends soon.
std::uint32_t max_steps(std::size_t bytes) {
  constexpr std::size_t at_least = 1'000'000;
  constexpr std::size_t per_byte = 32;
  return std::min<std::size_t>(at_least + per_byte * bytes,
                               std::numeric_limits<std::uint32_t>::max());
}

/// Tokenizers write Oniguruma's syntax. Its \s is White_Space, while PCRE2's also takes U+180E.
/// The other places where the two disagree are refused.
std::string translate(std::string_view expression) {
  std::string result;
  while (!expression.empty()) {
    const std::string_view part = expression.substr(0, expression.front() == '\\' ? 2 : 1);
    const bool differs =
        part.size() == 2 && std::string_view("wWbBhH").find(part[1]) != std::string_view::npos;
    if (differs || expression.starts_with("&&")) {
      json_node::refuse("regular expression syntax", expression.substr(0, 2),
                        "what Oniguruma and PCRE2 read alike");
    }
    if (part == "\\s") {
      result += "\\p{White_Space}";
    } else if (part == "\\S") {
      result += "\\P{White_Space}";
    } else {
      result += part;
    }
    expression.remove_prefix(part.size());
  }
  return result;
}

} // namespace

struct pattern::compiled {
  std::unique_ptr<pcre2_code, releaser<pcre2_code_free>> code;
};

pattern pattern::literal(std::string_view text) {
  if (text.empty()) {
    throw model_error("a pattern is empty");
  }
  pattern result;
  result.literal_ = text;
  return result;
}

pattern pattern::regex(std::string_view expression) {
  const std::string source = translate(expression);
  int error = 0;
  PCRE2_SIZE error_offset = 0;
  auto made = std::make_shared<compiled>();
  made->code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                 PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C,
                                 &error, &error_offset, nullptr));
  if (!made->code) {
    throw model_error("a regular expression does not compile: " + describe_error(error));
  }
  // Where this fails, as when executable memory is forbidden, matching is interpreted instead.
  pcre2_jit_compile(made->code.get(), PCRE2_JIT_COMPLETE);
  pattern result;
  result.regex_ = std::move(made);
  return result;
}

pattern pattern::read(json_node description) {
  if (const auto text = description.find("String")) {
    return literal(text->text());
  }
  return regex(description.at("Regex").text());
}

std::optional<pattern::match> pattern::find(std::string_view text, std::size_t from) const {
  if (!regex_) {
    const std::size_t begin = text.find(literal_, from);
    if (begin == std::string_view::npos) {
      return std::nullopt;
    }
    return match{.begin = begin, .end = begin + literal_.size()};
  }
  if (from >= text.size()) {
    return std::nullopt;
  }
  thread_local const std::unique_ptr<pcre2_match_data, releaser<pcre2_match_data_free>> found(
      pcre2_match_data_create(1, nullptr));
  thread_local const std::unique_ptr<pcre2_match_context, releaser<pcre2_match_context_free>>
      limits(pcre2_match_context_create(nullptr));
  if (!found || !limits) {
    throw std::bad_alloc();
  }
  pcre2_set_match_limit(limits.get(), max_steps(text.size() - from));
  // Checking the text anew for each match would take quadratic time.
  const int status =
      pcre2_match(regex_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                  PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, found.get(), limits.get());
  if (status == PCRE2_ERROR_NOMATCH) {
    return std::nullopt;
  }
  if (status < 0) {
    throw text_error(fmt::format("the tokenizer cannot split the text at byte {} ({}); shorten it",
                                 from, describe_error(status)));
  }
  const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(found.get());
  return match{.begin = offsets[0], .end = offsets[1]};
}

} // namespace troupe::engine
