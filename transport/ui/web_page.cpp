#include "transport/ui/web_page.hpp"

#include <map>
#include <string>

#include <fmt/core.h>

#include "transport/embedded/embedded_files.hpp"

namespace troupe::transport::ui {
namespace {

constexpr std::string_view page_path = "/ui";

/// No script runs but the page's own files, and a browser that knows Trusted Types lets even those
/// make no markup from text.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

} // namespace

bool is_page_path(std::string_view path) {
  return path == page_path || path.starts_with("/ui/");
}

http::response page_file(std::string_view path) {
  static const std::map<std::string_view, std::string> types{{"html", "text/html"},
                                                             {"css", "text/css"},
                                                             {"js", "text/javascript"},
                                                             {"svg", "image/svg+xml"}};
  const std::string_view name = path == page_path ? "/index.html" : path.substr(page_path.size());
  const std::optional<std::string_view> text = embedded_file(fmt::format("ui/page{}", name));
  if (!text) {
    throw http::protocol_error(http::status::not_found,
                               "The web page is at /ui, and has no such file.");
  }
  return {
      .headers = {{"content-type", types.at(name.substr(name.rfind('.') + 1)) + "; charset=utf-8"},
                  {"content-security-policy", content_policy},
                  {"x-content-type-options", "nosniff"},
                  {"cache-control", "no-cache"}},
      .body = std::string(*text)};
}

} // namespace troupe::transport::ui
