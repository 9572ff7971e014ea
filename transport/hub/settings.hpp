#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace troupe::transport {

struct hub_settings {
  /// Absolute. Holds the `models--OWNER--NAME` folders.
  std::filesystem::path cache;
  /// Without a final slash.
  std::string endpoint;
  /// Empty if there is none.
  std::string token;
  bool is_offline = false;
  /// How long a connection may stay silent.
  std::chrono::seconds silence_limit{};
};

/// Reads the variables and the token file of Hugging Face's own client, with its precedence.
hub_settings hub_settings_from_environment();

} // namespace troupe::transport
