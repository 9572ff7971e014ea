#include "transport/http/charset.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <system_error>

#include "transport/http/message.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport::http {
namespace {

/// A fixed list, since iconv loads a library for whatever name it is given.
constexpr std::array known_charsets{"UTF-16LE", "UTF-16BE", "ISO-8859-1", "Windows-1252"};
constexpr std::size_t max_utf8_bytes_per_byte = 3;

std::string_view declared_charset(std::string_view content_type) {
  constexpr std::string_view key = "charset=";
  for (; !content_type.empty(); content_type.remove_prefix(1)) {
    if (equals_ignoring_case(content_type.substr(0, key.size()), key)) {
      content_type.remove_prefix(key.size());
      content_type.remove_prefix(content_type.starts_with('"') ? 1 : 0);
      return content_type.substr(0, content_type.find_first_of("\"; "));
    }
  }
  return {};
}

std::optional<const char*> foreign_charset(std::string_view body, std::string_view content_type) {
  if (body.starts_with("\xFF\xFE") || body.starts_with("\xFE\xFF")) {
    return "UTF-16";
  }
  const std::string_view declared = declared_charset(content_type);
  const auto* known = std::ranges::find_if(
      known_charsets, [&](const char* name) { return equals_ignoring_case(declared, name); });
  if (known == known_charsets.end()) {
    return std::nullopt;
  }
  // Libraries put their default charset on bytes that the caller has encoded. Text in these
  // charsets is hardly ever valid UTF-8 too, unless it has the zero bytes of UTF-16.
  if (body.find('\0') == std::string_view::npos && json::is_utf8(body)) {
    return std::nullopt;
  }
  return *known;
}

std::string convert(std::string& body, const char* charset) {
  iconv_t converter = iconv_open("UTF-8", charset);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot convert from {}", charset));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> cleanup(converter, iconv_close);
  std::string text(body.size() * max_utf8_bytes_per_byte, '\0');
  char* from = body.data();
  std::size_t unread = body.size();
  char* to = text.data();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  if (unread > 0) {
    throw protocol_error(status::bad_request,
                         fmt::format("The body is not valid {} at byte {}; send it in UTF-8.",
                                     charset, body.size() - unread));
  }
  text.resize(text.size() - room);
  return text;
}

} // namespace

std::string to_utf8(std::string body, std::string_view content_type) {
  if (const std::optional<const char*> charset = foreign_charset(body, content_type)) {
    return convert(body, *charset);
  }
  return body;
}

} // namespace troupe::transport::http
