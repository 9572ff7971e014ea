#include "transport/http/request_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>

namespace troupe::transport::http {
namespace {

namespace beast = boost::beast;

/// Clients that are set up for a proxy send the whole URL.
std::string_view without_origin(std::string_view target) {
  const std::size_t scheme_end = target.find("://");
  if (target.starts_with('/') || scheme_end == std::string_view::npos) {
    return target;
  }
  return target.substr(std::min(target.find('/', scheme_end + 3), target.size()));
}

protocol_error head_too_large(std::size_t limit) {
  return {status::header_too_large,
          fmt::format("The request line and headers exceed the limit of {} bytes.", limit)};
}

protocol_error body_too_large(std::uint64_t size, std::size_t limit) {
  return {status::content_too_large,
          fmt::format("The body has {} bytes or more, over the limit of {} bytes.", size, limit)};
}

} // namespace

class request_reader::parser final : public beast::http::basic_parser<true> {
public:
  request message;
  bool is_head = false;
  bool is_http_1_1 = true;

private:
  using text = beast::string_view;
  using error_code = beast::error_code;

  void on_request_impl(beast::http::verb verb, text method, text target, int version,
                       error_code& /*error*/) override {
    is_head = verb == beast::http::verb::head;
    is_http_1_1 = version >= 11;
    message.method = is_head ? "GET" : std::string(method);
    const std::string_view local = without_origin({target.data(), target.size()});
    const std::size_t mark = local.find('?');
    message.path = percent_decoded(local.substr(0, mark));
    if (mark != std::string_view::npos) {
      message.query = local.substr(mark + 1);
    }
  }

  void on_field_impl(beast::http::field /*known*/, text name, text value,
                     error_code& /*error*/) override {
    if (is_header_done()) {
      // A trailer must not pass for a header that a proxy has checked.
      return;
    }
    std::string lowered(name);
    std::ranges::transform(lowered, lowered.begin(),
                           [](unsigned char letter) { return std::tolower(letter); });
    message.headers.push_back({std::move(lowered), std::string(value)});
  }

  std::size_t on_body_impl(text bytes, error_code& /*error*/) override {
    message.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, text bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int /*code*/, text /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_header_impl(error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, text /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}
};

request_reader::request_reader(const limits& bounds)
    : parser_(std::make_unique<parser>()), bounds_(bounds) {
  parser_->header_limit(static_cast<std::uint32_t>(bounds.header_bytes));
  // Checked here instead, where the refusal can quote the size.
  parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
}

request_reader::~request_reader() = default;

std::size_t request_reader::read(std::string_view bytes) {
  std::size_t used = 0;
  while (used < bytes.size() && !done()) {
    const bool in_head = !parser_->is_header_done();
    // Beast 1.74 asserts that it is never shown less than the shortest chunked body.
    constexpr std::string_view no_chunks = "0\r\n\r\n";
    if (!in_head && parser_->chunked() && parser_->message.body.empty() &&
        bytes.size() - used < no_chunks.size()) {
      break;
    }
    beast::error_code error;
    const std::size_t step =
        parser_->put(boost::asio::const_buffer(&bytes[used], bytes.size() - used), error);
    used += step;
    head_bytes_ += in_head ? step : 0;
    const bool needs_more = error == beast::http::error::need_more;
    const std::size_t unparsed = needs_more ? bytes.size() - used : 0;
    if (error == beast::http::error::header_limit ||
        (in_head ? head_bytes_ : 0) + unparsed > bounds_.header_bytes) {
      throw head_too_large(bounds_.header_bytes);
    }
    if (needs_more) {
      break;
    }
    if (error) {
      throw protocol_error(status::bad_request,
                           fmt::format("The request is not valid HTTP: {}.", error.message()));
    }
    if (in_head) {
      accept_head();
    }
    if (parser_->message.body.size() > bounds_.body_bytes) {
      throw body_too_large(parser_->message.body.size(), bounds_.body_bytes);
    }
  }
  return used;
}

void request_reader::accept_head() {
  const request& head = parser_->message;
  if (const auto size = parser_->content_length(); size && *size > bounds_.body_bytes) {
    throw body_too_large(*size, bounds_.body_bytes);
  }
  // Any other coding leaves it open where the next request starts.
  if (const auto coding = head.find_header("transfer-encoding");
      coding && !equals_ignoring_case(*coding, "chunked")) {
    throw protocol_error(status::bad_request, "The only Transfer-Encoding supported is chunked.");
  }
  wishes_to_continue_ =
      parser_->is_http_1_1 &&
      equals_ignoring_case(head.find_header("expect").value_or(""), "100-continue");
}

bool request_reader::take_wish_to_continue() {
  return std::exchange(wishes_to_continue_, false);
}

bool request_reader::done() const {
  return parser_->is_done();
}

reply_form request_reader::form() const {
  return {.chunks = parser_->is_http_1_1,
          .keep_alive = parser_->keep_alive(),
          .body = !parser_->is_head};
}

request request_reader::take() {
  return std::move(parser_->message);
}

} // namespace troupe::transport::http
