#include "transport/console/one_line.hpp"

#include <utf8proc.h>

#include <fmt/core.h>

namespace troupe::transport {
namespace {

bool is_printable(utf8proc_int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_CF &&
         category != UTF8PROC_CATEGORY_ZL && category != UTF8PROC_CATEGORY_ZP;
}

} // namespace

std::string one_line(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
    const std::string_view bytes =
        text.substr(0, length > 0 ? static_cast<std::size_t>(length) : 1);
    if (length > 0 && is_printable(character)) {
      line += bytes;
    } else {
      for (const char byte : bytes) {
        line += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
      }
    }
    text.remove_prefix(bytes.size());
  }
  return line;
}

} // namespace troupe::transport
