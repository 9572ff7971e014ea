#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "transport/formats/file_source.hpp"

namespace troupe::transport {

// Every name from a user, a server or a downloaded file passes one of these tests, or
// `is_contained_path`, before it becomes part of a path.

/// "name" or "owner/name", by the hub's rules.
bool is_repository_id(std::string_view text);

bool is_commit(std::string_view text);

/// Git's SHA-1 of a small file, or the SHA-256 of a large one.
bool is_blob_hash(std::string_view text);

/// What the hub says of one file.
struct remote_file {
  std::string name;
  std::string commit;
  std::string hash;
  std::uint64_t size = 0;
};

} // namespace troupe::transport
