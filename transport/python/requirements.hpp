#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/types/mlflow_model.hpp"

namespace troupe::transport {

/// Requirements that can be installed from any folder: the files that they include are spelled out,
/// and local packages are named by URL.
struct requirement_set {
  std::vector<std::string> requirements;
  std::vector<std::string> constraints;
  /// Only what is listed is installed, and not what that depends on.
  bool is_complete = false;
  /// Equal for equal lines and equal local packages, wherever those are.
  std::string fingerprint;

  /// `package` is in lower case, with hyphens. Constraints do not count.
  [[nodiscard]] bool names(std::string_view package) const;
  /// Whether any of it has to come from a package index.
  [[nodiscard]] bool needs_index() const;
  [[nodiscard]] bool names_further_index() const;
  /// Makes `torch==2.1.0+cpu` into `torch==2.1.0`, and returns the pins that it has changed.
  std::vector<std::string> drop_local_versions();
};

/// Throws `engine::model_error` for a file that is named and missing.
requirement_set gather_requirements(const engine::python_needs& needs);

} // namespace troupe::transport
