#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::transport::store {

/// The output of one run of etcd. What came before moves to `FILE.old`, also when the file is full.
/// A log that cannot be written is no reason to do without etcd, so nothing here fails.
class etcd_log {
public:
  explicit etcd_log(std::filesystem::path file) : file_(std::move(file)) {}

  void append(std::string_view output);

  /// The complaint that it ended with.
  [[nodiscard]] std::optional<std::string> last_words() const;

private:
  std::filesystem::path file_;
  std::ofstream stream_;
  std::size_t bytes_ = 0;
};

} // namespace troupe::transport::store
