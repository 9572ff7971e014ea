#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "transport/formats/model_files.hpp"
#include "transport/sources/model_store.hpp"
#include "transport/sources/web_client.hpp"

namespace troupe::transport {

/// What each kind of address is fetched with.
struct fetch_context {
  const model_store& store;
  const model_wishes& wishes;
  const progress_listener& on_progress;
};

using web_listing = std::map<std::string, web_file>;

/// Fetches what the runtime needs from a folder on a server, and returns a folder of just that. The
/// names are as the server gave them.
std::filesystem::path fetch_web_folder(web_client& web, web_listing files,
                                       const fetch_context& context);

/// Describes a file by its name, which is relative to the first one's folder.
using neighbour_finder = std::function<std::optional<web_file>(const std::string& name)>;

/// Fetches one file, with any others that it names, and returns its path.
std::filesystem::path fetch_web_file(web_client& web, const std::string& name, web_file file,
                                     neighbour_finder find_neighbour, const fetch_context& context);

} // namespace troupe::transport
