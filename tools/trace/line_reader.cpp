#include "tools/trace/line_reader.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "tools/trace/trace.hpp"

namespace troupe::tools {
namespace {

constexpr int end_of_file = -1;
constexpr std::size_t longest_line = 1U << 20U;

} // namespace

line_reader::line_reader(std::filesystem::path file)
    : file_(std::move(file)), stream_(gzopen(file_.c_str(), "rbe"), gzclose) {
  if (!stream_) {
    reject_file(fmt::format("cannot be opened: {}", std::strerror(errno)));
  }
  encoding_ = read_byte_order_mark();
}

bool line_reader::advance() {
  while (read_line()) {
    if (!trim(line_, " \t").empty()) {
      return true;
    }
  }
  return false;
}

std::string_view line_reader::line() const {
  return trim(line_, " ");
}

void line_reader::reject_line(std::string_view reason) const {
  throw trace_error(fmt::format("the trace {}, line {}: {}", file_.string(), line_number_, reason));
}

void line_reader::reject_file(std::string_view reason) const {
  throw trace_error(fmt::format("the trace {} {}", file_.string(), reason));
}

line_reader::encoding line_reader::read_byte_order_mark() {
  const int first = next_byte();
  const int second = next_byte();
  if (first == 0xFF && second == 0xFE) {
    return encoding::utf16_little_endian;
  }
  if (first == 0xFE && second == 0xFF) {
    return encoding::utf16_big_endian;
  }
  if (first == 0xEF && second == 0xBB) {
    next_byte();
  } else {
    gzungetc(second, stream_.get());
    gzungetc(first, stream_.get());
  }
  return encoding::utf8;
}

int line_reader::next_byte() {
  const int byte = gzgetc(stream_.get());
  if (byte == end_of_file) {
    int status = Z_OK;
    gzerror(stream_.get(), &status);
    if (status == Z_ERRNO) {
      reject_file(fmt::format("cannot be read: {}", std::strerror(errno)));
    }
    if (status != Z_OK) {
      reject_file("is a damaged or truncated gzip file; fetch it again");
    }
  }
  return byte;
}

int line_reader::next_character() {
  const int first = next_byte();
  if (encoding_ == encoding::utf8 || first == end_of_file) {
    return first;
  }
  const int second = next_byte();
  const auto [low, high] = encoding_ == encoding::utf16_little_endian ? std::pair(first, second)
                                                                      : std::pair(second, first);
  // All that counts in a trace is ASCII.
  return high == 0 && low < 0x80 ? low : '?';
}

bool line_reader::read_line() {
  line_.clear();
  ++line_number_;
  while (true) {
    const int character = next_character();
    const bool follows_return = std::exchange(previous_character_, character) == '\r';
    if (character == end_of_file) {
      return !line_.empty();
    }
    if (character == '\n' && follows_return) {
      continue;
    }
    if (character == '\n' || character == '\r') {
      return true;
    }
    if (line_.size() == longest_line) {
      reject_line(fmt::format("it is over {} bytes long; give one request a line", longest_line));
    }
    line_ += static_cast<char>(character);
  }
}

std::string_view trim(std::string_view text, std::string_view blanks) {
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

} // namespace troupe::tools
