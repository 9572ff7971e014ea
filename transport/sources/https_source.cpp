#include "transport/sources/https_source.hpp"
#include "transport/http/message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "config/model_address.hpp"

namespace troupe::transport {
namespace {

/// Empty if there is no fragment.
std::string hash_in_fragment(const std::string& address) {
  constexpr std::string_view prefix = "#sha256=";
  std::string fragment = address.substr(std::min(address.find('#'), address.size()));
  std::ranges::transform(fragment, fragment.begin(), [](unsigned char c) { return tolower(c); });
  if (fragment.empty()) {
    return "";
  }
  if (!fragment.starts_with(prefix) || fragment.size() != prefix.size() + 64 ||
      fragment.find_first_not_of("0123456789abcdef", prefix.size()) != std::string::npos) {
    throw engine::model_error(
        fmt::format("what follows the # of {} must be sha256= and 64 hex digits",
                    config::shown_model(address)));
  }
  return fragment.substr(prefix.size());
}

} // namespace

std::filesystem::path fetch_from_https(const std::string& address, const fetch_context& context) {
  const std::string bare = config::shown_model(address);
  const std::string url = address.substr(0, address.find('#'));
  const std::string name = http::percent_decoded(config::name_in_address(address));
  const std::string sha256 = hash_in_fragment(address);
  web_client web({.label = bare}, context.on_progress);
  const bool is_known = !sha256.empty() && std::filesystem::exists(context.store.blob(sha256));
  auto file = is_known ? web_file{url} : web.describe(url, name);
  if (!file) {
    web.reject();
  }
  file->sha256 = sha256;
  const auto find_neighbour = [&](const std::string& other) {
    const std::string folder = bare.substr(0, bare.rfind('/') + 1);
    return web.describe(folder + url_encode(other, "/") + url.substr(bare.size()), other);
  };
  return fetch_web_file(web, name, std::move(*file), find_neighbour, context);
}

} // namespace troupe::transport
