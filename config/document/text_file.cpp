#include "config/document/text_file.hpp"

#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <fstream>
#include <string_view>
#include <system_error>

#include <fmt/core.h>

#include "config/config_error.hpp"

namespace troupe::config {
namespace {

using namespace std::string_view_literals;

std::string read_bytes(const std::filesystem::path& file) {
  constexpr std::size_t max_bytes = 4U << 20U;
  std::string bytes(max_bytes + 1, '\0');
  std::ifstream input(file, std::ios::binary);
  if (!input || input.read(bytes.data(), std::ssize(bytes)).bad()) {
    throw config_error(fmt::format("cannot read it: {}; give the path of a TOML file",
                                   std::generic_category().message(errno)));
  }
  bytes.resize(static_cast<std::size_t>(input.gcount()));
  if (bytes.size() > max_bytes) {
    throw config_error("it is larger than 4 MiB; give the path of a TOML file");
  }
  return bytes;
}

/// Without a byte order mark, the zero byte of the first ASCII character gives UTF-16 away.
const char* wide_encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) {
    return "UTF-32LE";
  }
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) {
    return "UTF-32BE";
  }
  if (bytes.starts_with("\xFF\xFE") || bytes.find('\0') == 1) {
    return "UTF-16LE";
  }
  return bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0') ? "UTF-16BE" : nullptr;
}

std::string to_utf8(std::string bytes, const char* encoding) {
  std::string text(2 * bytes.size(), '\0');
  char* input = bytes.data();
  char* output = text.data();
  std::size_t input_left = bytes.size();
  std::size_t output_left = text.size();
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    ::iconv(converter, &input, &input_left, &output, &output_left);
    ::iconv_close(converter);
  }
  if (input_left != 0) {
    throw config_error(fmt::format("it starts like {} and is not; save it as UTF-8", encoding));
  }
  text.resize(text.size() - output_left);
  return text;
}

} // namespace

std::string read_text_file(const std::filesystem::path& file) {
  std::string bytes = read_bytes(file);
  if (const char* encoding = wide_encoding_of(bytes)) {
    bytes = to_utf8(std::move(bytes), encoding);
  }
  constexpr std::string_view byte_order_mark = "\uFEFF";
  std::string_view rest = bytes;
  while (rest.starts_with(byte_order_mark)) {
    rest.remove_prefix(byte_order_mark.size());
  }
  const bool has_line_feeds = rest.find('\n') != std::string_view::npos;
  std::string text;
  for (const char letter : rest) {
    while (letter == '\n' && text.ends_with('\r')) {
      text.pop_back();
    }
    text += letter == '\r' && !has_line_feeds ? '\n' : letter;
  }
  return text;
}

} // namespace troupe::config
