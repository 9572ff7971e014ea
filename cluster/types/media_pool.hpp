#pragma once

#include <string>
#include <string_view>

// An endpoint whose model takes pictures has a pool of workers that prepare them. The pool is an
// endpoint too, which the leader derives: so it is placed, probed, priced and scaled like any
// other.

namespace troupe::cluster {

/// No name that an operator gives can have it.
inline constexpr std::string_view media_pool_suffix = "+media";

inline std::string media_pool_of(std::string_view endpoint) {
  return std::string(endpoint).append(media_pool_suffix);
}

inline bool is_media_pool(std::string_view endpoint) {
  return endpoint.ends_with(media_pool_suffix);
}

/// The endpoint that a pool works for. Any other is its own.
inline std::string owner_of(std::string_view endpoint) {
  endpoint.remove_suffix(is_media_pool(endpoint) ? media_pool_suffix.size() : 0);
  return std::string(endpoint);
}

} // namespace troupe::cluster
