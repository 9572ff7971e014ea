#include "engine/types/request_error.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/http/charset.hpp"
#include "transport/http/content_coding.hpp"
#include "transport/http/request_reader.hpp"
#include "transport/otlp/trace_context.hpp"
#include "transport/outside/event_splitter.hpp"
#include "transport/outside/object_text.hpp"

namespace troupe::fuzz {
namespace {

/// The bytes come in pieces of one size, as a client's request and as an outside engine's events.
bool feed_http(std::string_view bytes) {
  namespace web = transport::http;
  const std::size_t piece = 1 + take_choice(bytes, 256);
  bool is_read = false;
  transport::outside::event_splitter events;
  for (std::size_t start = 0; start < bytes.size(); start += piece) {
    for (const std::string& event : events.add(bytes.substr(start, piece))) {
      is_read = transport::outside::object_text::parse(event).has_value() || is_read;
    }
  }
  const web::limits bounds{.header_bytes = 1024, .body_bytes = 4096};
  allowing<web::protocol_error, engine::request_error>([&] {
    web::request_reader reader(bounds);
    for (std::size_t size = piece; !reader.done(); size += piece) {
      const bool is_all = size >= bytes.size();
      const std::size_t taken = reader.read(bytes.substr(0, size));
      bytes.remove_prefix(taken);
      size -= taken;
      if (is_all && taken == 0) {
        return;
      }
    }
    web::request request = reader.take();
    web::to_utf8(web::decode_body(request, bounds.body_bytes),
                 request.find_header("content-type").value_or(""));
    transport::otlp::callers_span(request);
    is_read = true;
  });
  return is_read;
}

std::vector<std::string> http_seeds() {
  using namespace std::string_literals;
  return {
      "\7GET /v1/models/a%2Fb?x=1 HTTP/1.0\r\nHost: h\r\nConnection: keep-alive\r\n\r\n",
      "\77GET / HTTP/1.1\r\nHost: h\r\ntracestate: a=b,c=d\r\n"
      "traceparent: 00-0123456789abcdef0123456789abcdef-0123456789abcdef-01\r\n\r\n"s,
      "\40POST / HTTP/1.1\r\nHost: h\r\nContent-Type: text/csv; charset=utf-16le\r\n"
      "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\na\0\r\n0\r\n\r\n"s,
      "\0POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"s,
      "\177POST / HTTP/1.1\r\nHost: h\r\nContent-Encoding: deflate\r\nContent-Length: 9\r\n\r\n"
      "\x78\x9c\x4b\x04\x00\x00\x62\x00\x62"s,
      "\3: hello\r\ndata: {\"a\": [1, {\"b\": \"\\\"\"}],\ndata: \"c\": null}\n\ndata: [DONE]\n\n",
  };
}

} // namespace

constinit const target http{"http", feed_http, http_seeds};

} // namespace troupe::fuzz
