#pragma once

#include <functional>
#include <string>

#include "transport/download/progress.hpp"
#include "transport/formats/model_files.hpp"
#include "transport/hub/repository_cache.hpp"
#include "transport/hub/settings.hpp"

namespace troupe::transport {

struct repository_reference {
  std::string id;
  std::string revision = "main";
  /// Whether to ask the hub where a branch or tag points, even if the cache has an answer.
  bool wants_newest = false;
};

/// Called before the hub is asked for files. It may bring them into the cache from elsewhere.
using repository_lender = std::function<void(const repository_reference&, const repository_cache&)>;

/// Brings a model's files into the cache, asking the hub only what the cache cannot tell. The
/// folder is named after its commit. Throws `engine::model_error` and
/// `std::filesystem::filesystem_error`.
model_folder fetch_repository(const repository_reference& repository, const hub_settings& settings,
                              const model_wishes& wishes, const progress_listener& on_progress,
                              const repository_lender& lender);

} // namespace troupe::transport
