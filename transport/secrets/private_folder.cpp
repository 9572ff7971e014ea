#include "transport/secrets/private_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include <fmt/core.h>

namespace troupe::transport {

file_descriptor claim_private_folder(const std::filesystem::path& folder) {
  std::error_code failure;
  const auto check = [&](const char* action) {
    if (failure) {
      throw std::runtime_error(
          fmt::format("cannot {} {}: {}", action, folder.string(), failure.message()));
    }
  };
  std::filesystem::create_directories(folder, failure);
  check("create");
  std::filesystem::permissions(folder, std::filesystem::perms::owner_all, failure);
  check("shut other users out of");
  // NFS locks only what is open for writing, which a folder cannot be.
  file_descriptor lock(::open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock.is_open() || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    failure.assign(errno, std::generic_category());
  }
  if (failure == std::errc::operation_would_block) {
    throw std::runtime_error(fmt::format("another process is using {}", folder.string()));
  }
  check("lock");
  return lock;
}

} // namespace troupe::transport
