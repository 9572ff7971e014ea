#include "transport/secrets/token_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include <fmt/core.h>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, const fs::path& path, int error) {
  throw std::runtime_error(fmt::format("cannot {} {}: {}", action, path.string(),
                                       std::generic_category().message(error)));
}

/// Writes a draft and links it into place, which fails if another process was first. So the file
/// is never seen half written, nor replaced.
void make_token(const fs::path& file) {
  std::error_code failure;
  fs::create_directories(file.parent_path(), failure);
  if (failure) {
    fail("create", file.parent_path(), failure.value());
  }
  const std::string line = random_token() + '\n';
  std::string draft = file.string() + ".XXXXXX";
  const file_descriptor output(::mkostemp(draft.data(), O_CLOEXEC));
  if (!output.is_open()) {
    fail("write", file, errno);
  }
  errno = ENOSPC; // What a short write means, and does not say.
  const bool is_in_place = ::write(output.get(), line.data(), line.size()) == std::ssize(line) &&
                           ::fsync(output.get()) == 0 &&
                           (::link(draft.c_str(), file.c_str()) == 0 || errno == EEXIST);
  const int error = errno;
  ::unlink(draft.c_str());
  if (!is_in_place) {
    fail("write", file, error);
  }
}

} // namespace

std::string random_token() {
  std::array<std::uint8_t, 32> bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot draw a token");
  }
  std::string token;
  for (const std::uint8_t byte : bytes) {
    token += fmt::format("{:02x}", byte);
  }
  return token;
}

std::string read_or_make_token(const fs::path& file) {
  if (::access(file.c_str(), F_OK) != 0) {
    make_token(file);
  }
  return read_token(file);
}

std::string read_token(const fs::path& file) {
  struct stat status {};
  std::ifstream input(file);
  if (!input || ::stat(file.c_str(), &status) != 0) {
    fail("read", file, errno);
  }
  if (status.st_uid != ::geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw std::runtime_error(fmt::format(
        "other users can read or change {}; delete it to get a new one", file.string()));
  }
  std::string token;
  if (!(input >> token)) {
    throw std::runtime_error(fmt::format("{} is empty; delete it to get a new one", file.string()));
  }
  return token;
}

} // namespace troupe::transport
