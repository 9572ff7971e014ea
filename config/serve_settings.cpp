#include "config/serve_settings.hpp"

#include <cstdlib>
#include <string_view>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

std::optional<std::string_view> from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') {
    return std::nullopt;
  }
  return value;
}

} // namespace

std::filesystem::path default_state_dir() {
  if (const auto state_home = from_environment("XDG_STATE_HOME")) {
    return std::filesystem::path(*state_home) / "troupe";
  }
  if (const auto home = from_environment("HOME")) {
    return std::filesystem::path(*home) / ".local/state/troupe";
  }
  throw config_error("HOME is not set, so there is no default state folder; give --state-dir");
}

std::optional<std::string> secret_from_environment(const char* variable) {
  const auto value = from_environment(variable);
  if (!value) {
    return std::nullopt;
  }
  try {
    return parse_secret(*value);
  } catch (const config_error& error) {
    throw config_error(fmt::format("{}: {}", variable, error.what()));
  }
}

} // namespace troupe::config
