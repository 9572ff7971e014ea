#pragma once

#include <filesystem>
#include <string>

namespace troupe::transport {

/// 256 random bits, in hex.
std::string random_token();

/// Returns the token kept in `file`, after making a random one that only this user can read if
/// there is none. Processes that race to make it all get the same one.
///
/// Throws `std::runtime_error` with one line for the user, also if others could read the file.
std::string read_or_make_token(const std::filesystem::path& file);

/// The same for a file that must exist.
std::string read_token(const std::filesystem::path& file);

} // namespace troupe::transport
