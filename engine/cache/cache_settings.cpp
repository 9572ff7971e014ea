#include "engine/cache/cache_settings.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "config/config_error.hpp"
#include "config/values.hpp"

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;

std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string home_of_user() {
  if (std::string home = variable_or_empty("HOME"); !home.empty()) {
    return home;
  }
  const passwd* user = getpwuid(getuid());
  return user == nullptr ? "/" : user->pw_dir;
}

/// Files of settings and service units pass a leading "~" on as it is.
fs::path expanded(const std::string& path) {
  return fs::absolute(path == "~" || path.starts_with("~/") ? home_of_user() + path.substr(1)
                                                            : path);
}

} // namespace

fs::path cache_root() {
  if (const std::string own = variable_or_empty("TROUPE_CACHE_DIR"); !own.empty()) {
    return expanded(own);
  }
  const std::string caches = variable_or_empty("XDG_CACHE_HOME");
  return expanded(caches.empty() ? "~/.cache" : caches) / "troupe";
}

std::optional<std::uint64_t> given_cache_limit() {
  const std::string text = variable_or_empty("TROUPE_CACHE_LIMIT");
  try {
    return text.empty() ? std::nullopt : std::optional(config::parse_memory(text));
  } catch (const config::config_error& error) {
    throw config::config_error(std::string("TROUPE_CACHE_LIMIT: ") + error.what());
  }
}

} // namespace troupe::engine
