#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/cluster_settings.hpp"
#include "config/config_error.hpp"
#include "config/tenant_update.hpp"

namespace troupe::config {

/// All that is wrong with a file. `what()` has the same lines, joined by newlines.
class file_errors : public config_error {
public:
  explicit file_errors(std::vector<std::string> lines);

  /// Each as in `FILE:LINE: KEY: what is wrong; what to do`, without control characters.
  [[nodiscard]] const std::vector<std::string>& lines() const { return lines_; }

private:
  std::vector<std::string> lines_;
};

struct config_file {
  cluster_settings cluster;
  /// The cluster's tenants again, with what their tables mention.
  std::vector<tenant_update> tenant_updates;
  /// What the tenants' `key_env` name.
  std::vector<std::string> key_variables;
  /// A line for each of those that is not set. That tenant's `key_sha256` is empty and matches no
  /// key, so whoever is to store the tenants must throw these as `file_errors`.
  std::vector<std::string> missing_keys;
  /// A line for each thing that is allowed but seldom meant.
  std::vector<std::string> warnings;
};

/// Reads and checks a whole cluster's file. Throws `file_errors`.
config_file load_config_file(const std::filesystem::path& file);

/// The same, but the file may hold endpoints and tenants alone, and no tenant's key may be missing.
config_file load_file_to_apply(const std::filesystem::path& file);

} // namespace troupe::config
