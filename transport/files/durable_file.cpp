#include "transport/files/durable_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {
namespace {

void require_of(const std::filesystem::path& path, bool succeeded) {
  if (!succeeded) {
    throw std::system_error(errno, std::generic_category(), path.string());
  }
}

void write_to_disk(const std::filesystem::path& path, std::span<const char> bytes) {
  const file_descriptor file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600));
  require_of(path, file.get() >= 0);
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size()));
    require_of(path, written > 0);
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
  require_of(path, ::fdatasync(file.get()) == 0);
}

} // namespace

void replace_file(const std::filesystem::path& path, std::span<const char> bytes) {
  const std::filesystem::path partial = path.string() + ".partial";
  try {
    write_to_disk(partial, bytes);
  } catch (const std::system_error&) {
    // On a full disk it would hold the little room that there was.
    ::unlink(partial.c_str());
    throw;
  }
  std::filesystem::rename(partial, path);
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  const file_descriptor entries(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  require_of(folder, entries.get() >= 0 && ::fsync(entries.get()) == 0);
}

std::optional<std::vector<char>> read_file_if_any(const std::filesystem::path& path) {
  const file_descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0 && errno == ENOENT) {
    return std::nullopt;
  }
  require_of(path, file.get() >= 0);
  std::vector<char> bytes;
  std::array<char, 16384> piece{};
  while (const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), piece.data(), piece.size()))) {
    require_of(path, count > 0);
    bytes.insert(bytes.end(), piece.begin(), piece.begin() + count);
  }
  return bytes;
}

} // namespace troupe::transport
