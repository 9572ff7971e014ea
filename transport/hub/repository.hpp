#pragma once

#include <string>

#include "transport/download/progress.hpp"
#include "transport/formats/model_files.hpp"
#include "transport/hub/settings.hpp"

namespace troupe::transport {

struct repository_reference {
  std::string id;
  std::string revision = "main";
  /// Whether to ask the hub where a branch or tag points, even if the cache has an answer.
  bool wants_newest = false;
};

/// Brings a model's files into the cache, asking the hub only what the cache cannot tell. The
/// folder is named after its commit. Throws `engine::model_error` and
/// `std::filesystem::filesystem_error`.
model_folder fetch_repository(const repository_reference& repository, const hub_settings& settings,
                              const model_wishes& wishes, const progress_listener& on_progress);

} // namespace troupe::transport
