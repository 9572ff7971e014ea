#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "transport/process/file_descriptor.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::transport {

/// Tells this user's shells which file holds the admin token of a port, for as long as it lives.
///
/// It is a private file named after the bound address, and it counts only while it is locked. So
/// after `kill -9` no token goes to whichever program takes the port next.
class token_pointer {
public:
  /// Does nothing where the user has no folder for it.
  token_pointer(const listener& port, const std::filesystem::path& token_file);
  token_pointer(const token_pointer&) = delete;
  token_pointer& operator=(const token_pointer&) = delete;
  ~token_pointer();

private:
  std::filesystem::path file_;
  file_descriptor lock_;
};

/// `TROUPE_ADMIN_TOKEN` if it is set, and otherwise the token of the node that this user runs at
/// `url` on this machine. Absent if there is no such node. Throws `std::runtime_error`.
std::optional<std::string> find_admin_token(std::string_view url);

} // namespace troupe::transport
