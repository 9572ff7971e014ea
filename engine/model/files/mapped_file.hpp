#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace troupe::engine {

/// One of a model's files, mapped for reading.
class mapped_file {
public:
  /// Throws `model_error` if the file is missing, unreadable, empty or a Git LFS pointer.
  explicit mapped_file(std::filesystem::path path);
  mapped_file(const mapped_file&) = delete;
  mapped_file& operator=(const mapped_file&) = delete;
  ~mapped_file();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

  /// Differs once the file has been replaced or written to, even if its mtime was set back.
  [[nodiscard]] const std::string& identity() const { return identity_; }

private:
  std::filesystem::path path_;
  std::string identity_;
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

/// Whether the folder lists `path`. A dangling link counts, so that opening it can say what is
/// wrong.
bool is_listed(const std::filesystem::path& path);

} // namespace troupe::engine
