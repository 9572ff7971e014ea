#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

namespace troupe::engine {

/// Closing it releases its locks, and so does any death of the process.
class open_file {
public:
  open_file(const std::filesystem::path& path, int flags, mode_t mode = 0600)
      : descriptor_(open(path.c_str(), flags | O_CLOEXEC | O_NOFOLLOW, mode)) {}
  open_file(const open_file&) = delete;
  open_file& operator=(const open_file&) = delete;

  ~open_file() {
    if (is_open()) {
      close(descriptor_);
    }
  }

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

private:
  int descriptor_;
};

} // namespace troupe::engine
