#include "transport/request_log/log_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <vector>

#include <fmt/core.h>

#include "transport/json/utc_time.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using fractional_seconds = std::chrono::duration<double>;

/// The limits are kept by whole files, so each has only a part of what they allow.
constexpr int files_per_limit = 8;

struct log_file {
  log_folder::time_point written;
  fs::path path;
  std::uint64_t bytes = 0;
};

std::vector<log_file> newest_first(const fs::path& folder) {
  std::vector<log_file> files;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; next != end; next.increment(error)) {
    struct stat facts {};
    if (next->path().extension() == ".jsonl" && ::lstat(next->path().c_str(), &facts) == 0 &&
        S_ISREG(facts.st_mode)) {
      const auto written = std::chrono::seconds(facts.st_mtim.tv_sec) +
                           std::chrono::nanoseconds(facts.st_mtim.tv_nsec);
      files.push_back({log_folder::time_point(written), next->path(),
                       static_cast<std::uint64_t>(facts.st_size)});
    }
  }
  std::ranges::sort(files, std::greater(),
                    [](const log_file& each) { return std::tie(each.written, each.path); });
  return files;
}

/// One broken line would keep a reader from the whole table.
void cut_to_last_line(const fs::path& path) {
  const file_descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    return;
  }
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  std::array<char, 4096> block{};
  for (off_t end = size; end > 0;) {
    const off_t first = std::max<off_t>(end - std::ssize(block), 0);
    if (::pread(file.get(), block.data(), end - first, first) != end - first) {
      return;
    }
    const std::size_t last = std::string_view(block.data(), end - first).rfind('\n');
    if (last != std::string_view::npos) {
      if (const off_t whole = first + static_cast<off_t>(last) + 1; whole < size) {
        std::ignore = ::ftruncate(file.get(), whole);
      }
      return;
    }
    end = first;
  }
  ::unlink(path.c_str());
}

} // namespace

std::uint64_t log_folder::file_bytes(const config::request_log_settings& limits) {
  return std::min<std::uint64_t>(limits.max_bytes / files_per_limit, 64UL << 20U);
}

void log_folder::append(std::string_view lines, const config::request_log_settings& limits,
                        time_point now) {
  if (!can_go_on(limits, now)) {
    sweep(limits, now);
    begin_file(now);
  }
  for (std::string_view rest = lines; !rest.empty();) {
    const ssize_t count = ::write(file_.get(), rest.data(), rest.size());
    if (count < 0 && errno != EINTR) {
      const int reason = errno;
      if (::ftruncate(file_.get(), static_cast<off_t>(bytes_)) != 0 || bytes_ == 0) {
        file_ = file_descriptor(-1);
        cut_to_last_line(path_);
      }
      throw std::system_error(reason, std::generic_category());
    }
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
  bytes_ += lines.size();
}

void log_folder::sweep(const config::request_log_settings& limits, time_point now) {
  const bool mends = !std::exchange(has_mended_, true);
  // Room for the file that is being written.
  std::uint64_t total = file_bytes(limits);
  for (const log_file& each : newest_first(folder_)) {
    total += each.path == path_ && can_go_on(limits, now) ? 0 : each.bytes;
    if (total > limits.max_bytes || now - each.written > fractional_seconds(limits.keep_seconds)) {
      ::unlink(each.path.c_str());
    } else if (mends) {
      cut_to_last_line(each.path);
    }
  }
}

bool log_folder::can_go_on(const config::request_log_settings& limits, time_point now) const {
  const fractional_seconds longest = std::min<fractional_seconds>(
      fractional_seconds(limits.keep_seconds / files_per_limit), std::chrono::hours(1));
  std::error_code error;
  return file_.is_open() && bytes_ < file_bytes(limits) && now - began_ < longest &&
         fs::exists(path_, error);
}

void log_folder::begin_file(time_point now) {
  file_ = file_descriptor(-1);
  fs::create_directories(folder_);
  fs::permissions(folder_, fs::perms::owner_all);
  for (auto time = std::chrono::floor<std::chrono::milliseconds>(now); !file_.is_open(); ++time) {
    std::string name = fmt::format("{}-{}.jsonl", json::utc_time(time.time_since_epoch()), node_);
    std::erase(name, ':');
    path_ = folder_ / name;
    file_ = file_descriptor(::open(
        path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file_.is_open() && errno != EEXIST) {
      throw std::system_error(errno, std::generic_category());
    }
  }
  ::flock(file_.get(), LOCK_EX | LOCK_NB);
  began_ = now;
  bytes_ = 0;
}

} // namespace troupe::transport
