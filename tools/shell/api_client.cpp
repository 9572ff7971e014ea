#include "tools/shell/api_client.hpp"

#include <utility>
#include <vector>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/serve_settings.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/terminal/input.hpp"
#include "transport/console/status_line.hpp"
#include "transport/curl/transfer_loop.hpp"
#include "transport/secrets/token_pointer.hpp"

namespace troupe::tools::shell {
namespace {

constexpr std::size_t longest_body = std::size_t{256} << 20U;

void prepare(transport::transfer& http, const http_request& request) {
  std::vector<std::string> headers{"Expect:"};
  if (request.bearer) {
    headers.push_back("Authorization: Bearer " + *request.bearer);
  }
  if (!request.body.empty()) {
    headers.push_back("Content-Type: " + request.content_type);
    http.set(CURLOPT_POSTFIELDSIZE_LARGE, std::ssize(request.body));
    http.set(CURLOPT_COPYPOSTFIELDS, request.body);
  }
  http.set_headers(headers);
  http.set(CURLOPT_CUSTOMREQUEST, request.method);
  http.set(CURLOPT_CONNECTTIMEOUT, 10);
  http.set(CURLOPT_TIMEOUT, request.timeout.count());
  http.set(CURLOPT_TCP_KEEPALIVE, 1);
  http.set(CURLOPT_PATH_AS_IS, 1);
}

std::string advice_for(CURLcode failure, bool may_have_changed) {
  switch (failure) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
      return "; --url names another ingress";
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return "; --ca names the certificate of a private authority";
    default:
      return may_have_changed ? "; the change may have been made" : "";
  }
}

} // namespace

void http_reply::throw_refusal() const {
  const std::string said = text_of(at(at(json::parse(body, nullptr, false), "error"), "message"));
  if (said.empty()) {
    throw std::runtime_error(
        fmt::format("the server answered {}: {}", status, transport::printable(body)));
  }
  if (status == 400) {
    throw config::config_error(said);
  }
  if (status == 404) {
    throw not_found(said);
  }
  throw std::runtime_error(said);
}

api_client::api_client(transport::http_url origin, std::optional<std::filesystem::path> authority)
    : origin_(std::move(origin)), authority_(std::move(authority)) {}

std::string api_client::url() const {
  return fmt::format("{}://{}:{}{}", origin_.scheme, origin_.host, origin_.port, origin_.path);
}

api_client api_client::at_port(std::string port) const {
  api_client other = *this;
  other.origin_.port = std::move(port);
  return other;
}

http_reply api_client::exchange(const http_request& request) const {
  // Each request has its own connection: libcurl repeats one that a kept connection drops, and a
  // restart must not happen twice.
  transport::transfer_loop loop;
  transport::transfer http;
  http.set_url(url() + request.path);
  prepare(http, request);
  if (origin_.is_loopback()) {
    http.set(CURLOPT_NOPROXY, "*");
  }
  if (authority_) {
    http.set(CURLOPT_CAINFO, authority_->string());
  }
  std::string body;
  http.on_body([&](std::string_view piece) {
    body += piece;
    return body.size() <= longest_body;
  });

  const bool is_change = request.method != "GET" && !request.on_piece;
  loop.start(http);
  std::vector<transport::transfer_loop::ending> endings;
  while (endings.empty()) {
    try {
      throw_if_interrupted();
    } catch (const interrupted&) {
      throw interrupted(is_change ? "interrupted; the change may have been made" : "interrupted");
    }
    endings = loop.run_once(std::chrono::steady_clock::now() + std::chrono::milliseconds(100));
    if (request.on_piece && http.status() == 200) {
      request.on_piece(std::exchange(body, {}));
    }
  }
  if (const CURLcode result = endings.front().result; result != CURLE_OK) {
    throw no_reply(fmt::format("no answer from {}: {}{}", url(), http.describe(result),
                               advice_for(result, is_change)));
  }
  return {http.status(), std::move(body), http.header("x-troupe-replica")};
}

std::string api_client::administer(http_request request) const {
  // Looked up each time, since the port may have gone to another program meanwhile.
  request.bearer = transport::find_admin_token(url());
  request.path.insert(0, "/admin/v1");
  http_reply reply = exchange(request);
  if (reply.status == 401) {
    throw std::runtime_error(fmt::format("{} {}; set {} to an admin token of that cluster", url(),
                                         request.bearer ? "refuses the token" : "needs a token",
                                         config::admin_token_variable));
  }
  if (!reply.is_success()) {
    reply.throw_refusal();
  }
  return std::move(reply.body);
}

json api_client::get(std::string path, std::chrono::seconds timeout) const {
  return parse_reply(administer({.path = std::move(path), .timeout = timeout}));
}

json api_client::send(std::string method, std::string path, const json& body) const {
  return parse_reply(administer({.method = std::move(method),
                                 .path = std::move(path),
                                 .body = body.is_null() ? "" : json_text(body)}));
}

transport::http_url parse_origin(const std::string& text) {
  std::optional<transport::http_url> url =
      transport::parse_http_url(text.find("://") == std::string::npos ? "http://" + text : text);
  if (!url) {
    throw config::config_error(
        fmt::format("'{}' is not a URL such as http://127.0.0.1:8000", text));
  }
  for (const std::string_view ending : {"/", "/v1", "/admin"}) {
    if (url->path.ends_with(ending)) {
      url->path.resize(url->path.size() - ending.size());
    }
  }
  return *url;
}

} // namespace troupe::tools::shell
