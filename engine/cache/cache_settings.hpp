#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace troupe::engine {

/// TROUPE_CACHE_DIR, else `troupe` in the user's cache folder. It is absolute.
std::filesystem::path cache_root();

/// TROUPE_CACHE_LIMIT in bytes, if that is set. Throws `config::config_error`.
std::optional<std::uint64_t> given_cache_limit();

} // namespace troupe::engine
