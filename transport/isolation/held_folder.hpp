#pragma once

#include <filesystem>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// A new folder for one worker, which goes with this object. It is locked meanwhile, so those that
/// a killed node has left behind can be told from those in use: making one removes them.
class held_folder {
public:
  /// Throws `std::system_error`.
  explicit held_folder(const std::filesystem::path& parent);
  held_folder(const held_folder&) = delete;
  held_folder& operator=(const held_folder&) = delete;
  ~held_folder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
  std::filesystem::path path_;
  file_descriptor lock_{-1};
};

} // namespace troupe::transport
