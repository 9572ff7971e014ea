#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "transport/http/limits.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::http {

/// What a request's head says about how to answer it.
struct reply_form {
  /// False for HTTP/1.0, whose streams end by closing the connection.
  bool chunks = true;
  bool keep_alive = false;
  /// False for HEAD.
  bool body = true;
};

/// Parses one request from bytes as they arrive.
class request_reader {
public:
  explicit request_reader(const limits& bounds);
  request_reader(const request_reader&) = delete;
  request_reader& operator=(const request_reader&) = delete;
  ~request_reader();

  /// Returns how many bytes it used; offer the rest again with what follows them. Throws
  /// `protocol_error`.
  std::size_t read(std::string_view bytes);

  /// True once, when the client waits for `100 Continue` before it sends the body.
  bool take_wish_to_continue();

  [[nodiscard]] bool done() const;

  /// These two are for when it is done.
  [[nodiscard]] reply_form form() const;
  request take();

private:
  class parser;

  void accept_head();

  std::unique_ptr<parser> parser_;
  const limits& bounds_;
  std::size_t head_bytes_ = 0;
  bool wishes_to_continue_ = false;
};

} // namespace troupe::transport::http
