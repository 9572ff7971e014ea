#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/endpoint_settings.hpp"

namespace troupe::config {

inline constexpr const char* admin_token_variable = "TROUPE_ADMIN_TOKEN";
inline constexpr const char* api_key_variable = "TROUPE_API_KEY";

/// A cluster of one node with one endpoint.
struct serve_settings {
  endpoint_settings endpoint;
  std::string host = "127.0.0.1";
  /// 0 takes any free port.
  std::uint16_t port = 8000;
  /// Absent: `default_state_dir`.
  std::optional<std::filesystem::path> state_dir;
  std::optional<std::string> api_key;
  /// Absent: the one in the state folder.
  std::optional<std::string> admin_token;
  std::vector<std::string> cors_origins;
};

/// `troupe` under `XDG_STATE_HOME`, or else under `~/.local/state`. Throws `config_error` if the
/// environment names neither.
std::filesystem::path default_state_dir();

/// Absent if the variable is unset or empty. Throws `config_error`.
std::optional<std::string> secret_from_environment(const char* variable);

} // namespace troupe::config
