#pragma once

#include <filesystem>
#include <span>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// Keeps a process and its descendants out of some files and folders, with Landlock. It also keeps
/// them from reading the memory and environment of any other process, and on Linux 6.12 or later
/// from signalling one. Root gives up the capabilities that would get round it.
///
/// Landlock only grants, so the shield grants everything that lies beside the way to a withheld
/// path. The folders on that way are then *sealed*: what they held at the start can be used, and
/// nothing can be added to them or removed.
class path_shield {
public:
  /// Whether the kernel has Landlock, in a version that lets files move between folders.
  static bool is_possible();

  /// Whether `path` would be withheld or sealed, or could not be made.
  static bool hinders(std::span<const std::filesystem::path> withheld,
                      const std::filesystem::path& path);

  /// Paths that do not exist are skipped, and so is a granted one that is not strictly within a
  /// withheld one. Does nothing if `withheld` is empty or no shield is possible. Throws
  /// `std::system_error`.
  path_shield(std::span<const std::filesystem::path> withheld,
              std::span<const std::filesystem::path> granted);

  /// Binds the calling thread for good. Safe between `fork` and `exec`.
  [[nodiscard]] bool raise() const;

private:
  file_descriptor rules_{-1};
};

} // namespace troupe::transport
