#include "transport/isolation/held_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <string_view>
#include <system_error>

namespace troupe::transport {
namespace {

constexpr std::string_view held_prefix = "troupe-worker-";
constexpr std::string_view held_suffix = "XXXXXX";

/// Closed unless the folder is this user's, and nobody holds it.
file_descriptor lock_folder(const std::filesystem::path& folder) {
  file_descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  const bool is_ours = lock.is_open() && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 &&
                       ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid();
  return is_ours ? std::move(lock) : file_descriptor(-1);
}

/// A control group goes together with its files, and is busy while it has a process.
void remove_folder(const std::filesystem::path& folder) {
  if (::rmdir(folder.c_str()) != 0 && errno == ENOTEMPTY) {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }
}

void remove_abandoned(const std::filesystem::path& parent) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(held_prefix) && name.size() == held_prefix.size() + held_suffix.size()) {
      if (const file_descriptor lock = lock_folder(entry->path()); lock.is_open()) {
        remove_folder(entry->path());
      }
    }
  }
}

} // namespace

held_folder::held_folder(const std::filesystem::path& parent) {
  remove_abandoned(parent);
  // Another node may take it for abandoned before it is locked.
  constexpr int most_tries = 8;
  for (int tries = 0; tries < most_tries && !lock_.is_open(); ++tries) {
    std::string name = (parent / held_prefix).native() + std::string(held_suffix);
    if (::mkdtemp(name.data()) == nullptr) {
      break;
    }
    path_ = name;
    lock_ = lock_folder(path_);
  }
  if (!lock_.is_open()) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot make a folder in " + parent.native());
  }
}

held_folder::~held_folder() {
  remove_folder(path_);
}

} // namespace troupe::transport
