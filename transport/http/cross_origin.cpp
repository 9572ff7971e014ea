#include "transport/http/cross_origin.hpp"

#include <algorithm>

namespace troupe::transport::http {
namespace {

/// The entry that lets the request in. Null if none does.
const std::string* entry_for(const request& from, std::span<const std::string> allowed) {
  const std::string_view origin = from.find_header("origin").value_or("");
  const auto found = std::ranges::find_if(allowed, [&](const std::string& entry) {
    return !origin.empty() && (entry == "*" || entry == origin);
  });
  return found == allowed.end() ? nullptr : &*found;
}

} // namespace

std::vector<header> cross_origin_headers(const request& from,
                                         std::span<const std::string> allowed) {
  if (allowed.empty()) {
    return {};
  }
  std::vector<header> headers{{"vary", "origin"}};
  if (const std::string* entry = entry_for(from, allowed)) {
    headers.push_back({"access-control-allow-origin", *entry});
    headers.push_back({"access-control-expose-headers", "*"});
  }
  return headers;
}

std::optional<response> answer_preflight(const request& from,
                                         std::span<const std::string> allowed) {
  if (from.method != "OPTIONS" || !from.find_header("access-control-request-method")) {
    return std::nullopt;
  }
  if (entry_for(from, allowed) == nullptr) {
    throw protocol_error(status::forbidden,
                         "Pages of this origin may not call this server; add it to cors_origins, "
                         "or give it with --cors-origin.");
  }
  // The wildcard does not cover `authorization`.
  return response{.headers = {{"access-control-allow-methods", "GET, POST"},
                              {"access-control-allow-headers", "authorization, *"},
                              {"access-control-max-age", "7200"}}};
}

} // namespace troupe::transport::http
