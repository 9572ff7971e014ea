#pragma once

#include <unistd.h>

#include <utility>

namespace troupe::transport {

/// Owns an open file descriptor, until it is moved from or released.
class file_descriptor {
public:
  explicit file_descriptor(int number) : number_(number) {}
  file_descriptor(file_descriptor&& other) noexcept : number_(other.release()) {}
  file_descriptor& operator=(file_descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  file_descriptor(const file_descriptor&) = delete;
  file_descriptor& operator=(const file_descriptor&) = delete;
  ~file_descriptor() {
    if (is_open()) {
      ::close(number_);
    }
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

  /// The caller now has to close it.
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

private:
  int number_;
};

/// Safe between `fork` and `exec`.
void close_files_above(int last_kept);

} // namespace troupe::transport
