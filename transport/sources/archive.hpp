#pragma once

#include <filesystem>
#include <string>

#include "transport/download/progress.hpp"
#include "transport/sources/model_store.hpp"

namespace troupe::transport {

/// Whether it begins like a zip file, or a tar file that may be compressed.
bool is_archive(const std::filesystem::path& file);

/// Unpacks it into the store, once, and returns the folder: the inner one, if all is in that. It
/// takes files and folders only, and none outside its own. `label` is for messages. Throws
/// `engine::model_error` and `std::filesystem::filesystem_error`.
std::filesystem::path unpack_archive(const std::filesystem::path& file, const std::string& label,
                                     const model_store& store,
                                     const progress_listener& on_progress);

} // namespace troupe::transport
