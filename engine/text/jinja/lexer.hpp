#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::engine::jinja {

enum class token_kind : std::uint8_t {
  /// Outside any tag.
  text,
  name,
  /// With its escapes resolved.
  string,
  number,
  /// An operator, a bracket, or one of "{{", "}}", "{%" and "%}".
  symbol,
  end,
};

struct token {
  token_kind kind = token_kind::end;
  std::string text;
  std::uint32_t line = 0;
};

/// White space is handled as with Jinja's `trim_blocks` and `lstrip_blocks`. The last token is the
/// `end`. Throws `error`.
std::vector<token> read_tokens(std::string_view source);

} // namespace troupe::engine::jinja
