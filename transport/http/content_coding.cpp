#include "transport/http/content_coding.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <new>
#include <utility>

namespace troupe::transport::http {
namespace {

/// Asks zlib to tell a gzip header from a zlib one by itself.
constexpr int either_header = MAX_WBITS + 32;
constexpr int no_header = -MAX_WBITS;

/// `deflate` should have a zlib header, but .NET and PHP send the bare stream under that name.
bool has_header(std::string_view packed) {
  if (packed.size() < 2) {
    return false;
  }
  const unsigned first = static_cast<unsigned char>(packed[0]);
  const unsigned both = first << 8U | static_cast<unsigned char>(packed[1]);
  return both == 0x1F8B || ((first & 0x0FU) == Z_DEFLATED && both % 31 == 0);
}

std::string inflate_all(std::string packed, std::size_t limit_bytes) {
  z_stream stream{};
  if (inflateInit2(&stream, has_header(packed) ? either_header : no_header) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());

  std::string plain;
  std::array<char, 16UL << 10U> piece{};
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int outcome = inflate(&stream, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END) {
      throw protocol_error(status::bad_request,
                           fmt::format("The body does not match its Content-Encoding: {}.",
                                       stream.msg != nullptr ? stream.msg : "it ends too early"));
    }
    plain.append(piece.data(), piece.size() - stream.avail_out);
    if (plain.size() > limit_bytes) {
      throw protocol_error(
          status::content_too_large,
          fmt::format("The body unpacks to more than the limit of {} bytes.", limit_bytes));
    }
    if (outcome == Z_STREAM_END) {
      if (stream.avail_in == 0) {
        return plain;
      }
      // A gzip file may be several members in a row.
      inflateReset(&stream);
    }
  }
}

} // namespace

std::string decode_body(request& from, std::size_t limit_bytes) {
  const std::string_view coding = from.find_header("content-encoding").value_or("");
  if (coding.empty() || equals_ignoring_case(coding, "identity")) {
    return std::exchange(from.body, {});
  }
  for (const std::string_view known : {"gzip", "x-gzip", "deflate"}) {
    if (equals_ignoring_case(coding, known)) {
      return inflate_all(std::exchange(from.body, {}), limit_bytes);
    }
  }
  throw protocol_error(
      status::unsupported_media_type,
      fmt::format("Content-Encoding '{}' is not supported; use gzip, deflate or none.",
                  coding.substr(0, 64)));
}

} // namespace troupe::transport::http
