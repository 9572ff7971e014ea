#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

// All of this throws `std::runtime_error`, and soon once asked to stop.

namespace troupe::transport {

/// Hashes `recipe`, and those of the folder's files that decide what its export is.
std::string export_key(const std::filesystem::path& folder, std::string_view recipe,
                       const std::stop_token& stop);

/// Gets two empty folders: one for what is to be kept, and one for anything else.
using entry_filler =
    std::function<void(const std::filesystem::path& results, const std::filesystem::path& scratch)>;

/// Makes sure that the folder `entry` exists. Of all processes, one at a time calls `fill`, and the
/// folder appears by one rename, whole and on disk. So it is never seen half made, even after a
/// kill or a power cut.
void fill_once(const std::filesystem::path& entry, const std::stop_token& stop,
               const entry_filler& fill);

} // namespace troupe::transport
