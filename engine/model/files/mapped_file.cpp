#include "engine/model/files/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "engine/model/refusal.hpp"

namespace troupe::engine {
namespace {

class read_descriptor {
public:
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  explicit read_descriptor(const std::filesystem::path& path)
      : number_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  read_descriptor(const read_descriptor&) = delete;
  read_descriptor& operator=(const read_descriptor&) = delete;
  ~read_descriptor() {
    if (number_ >= 0) {
      close(number_);
    }
  }

  [[nodiscard]] int number() const { return number_; }

private:
  int number_;
};

[[noreturn]] void refuse_with_errno(const std::filesystem::path& path, std::string_view action) {
  const int error = errno;
  if (error == ENOENT) {
    refuse_file(path, "the file is missing; download or copy the whole model");
  }
  refuse_file(
      path, fmt::format("cannot {} the file: {}", action, std::generic_category().message(error)));
}

bool is_lfs_pointer(const read_descriptor& file) {
  constexpr std::string_view signature = "version https://git-lfs";
  std::string start(signature.size(), '\0');
  return pread(file.number(), start.data(), start.size(), 0) > 0 && start == signature;
}

} // namespace

mapped_file::mapped_file(std::filesystem::path path) : path_(std::move(path)) {
  const read_descriptor file(path_);
  struct stat status {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) {
    refuse_with_errno(path_, "open");
  }
  if (!S_ISREG(status.st_mode)) {
    refuse_file(path_, "this is not a regular file");
  }
  if (status.st_size == 0) {
    refuse_file(path_, "the file is empty; download it again");
  }
  if (is_lfs_pointer(file)) {
    refuse_file(path_, "this is a Git LFS pointer, not the file; run `git lfs pull` in its folder");
  }
  std::error_code ignored;
  identity_ = fmt::format("{} {} {} {}.{} {}.{}\n", canonical(path_, ignored).string(),
                          status.st_size, status.st_ino, status.st_mtim.tv_sec,
                          status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  size_ = static_cast<std::size_t>(status.st_size);
  start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start_ == MAP_FAILED) {
    refuse_with_errno(path_, "map");
  }
}

mapped_file::~mapped_file() {
  munmap(start_, size_);
}

bool is_listed(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

} // namespace troupe::engine
