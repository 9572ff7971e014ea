#include "transport/isolation/path_shield.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <system_error>
#include <vector>

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

// These are newer than Debian 12's headers.
constexpr long version_with_truncation = 3;
constexpr std::uint64_t right_to_truncate = 1U << 14U;
constexpr long version_with_scopes = 6;
constexpr std::uint64_t scope_of_signals = 1U << 1U;

struct ruleset_attributes {
  std::uint64_t handled_file_rights = 0;
  std::uint64_t handled_network_rights = 0;
  std::uint64_t scopes = 0;
};

long landlock_version() {
  static const long version =
      ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return version;
}

std::uint64_t file_rights() {
  return LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |
         (landlock_version() >= version_with_truncation ? right_to_truncate : 0);
}

/// Listing is left free, since the way to a withheld path could otherwise not be listed. Renaming
/// is not: under another name, a secret would be granted to the next process.
std::uint64_t folder_rights() {
  return file_rights() | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
         LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SYM |
         LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_REFER;
}

bool lies_within(const fs::path& inner, const fs::path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

std::vector<fs::path> real_paths(std::span<const fs::path> paths) {
  std::vector<fs::path> found;
  for (const fs::path& path : paths) {
    std::error_code error;
    if (fs::path real = fs::canonical(path, error); !error) {
      found.push_back(std::move(real));
    }
  }
  return found;
}

/// A link gets no rule, since its target is judged where it lies.
void grant(int rules, const fs::path& path, std::uint64_t rights) {
  const file_descriptor entry(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!entry.is_open() || ::fstat(entry.get(), &status) != 0 || S_ISLNK(status.st_mode)) {
    return;
  }
  const landlock_path_beneath_attr rule{
      .allowed_access = S_ISDIR(status.st_mode) ? rights : rights & file_rights(),
      .parent_fd = entry.get()};
  // What cannot be granted stays denied, which is the safe side.
  ::syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

void grant_all_but(int rules, const fs::path& path, const std::vector<fs::path>& withheld) {
  if (std::ranges::count(withheld, path) > 0) {
    return;
  }
  if (std::ranges::none_of(withheld, [&](const auto& each) { return lies_within(each, path); })) {
    grant(rules, path, folder_rights());
    return;
  }
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    grant_all_but(rules, entry->path(), withheld);
  }
}

/// It keeps those that reach other users' model files, and that pin memory for devices.
bool drop_capabilities() {
  constexpr std::uint32_t kept =
      CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER) | CAP_TO_MASK(CAP_IPC_LOCK);
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) {
    return false;
  }
  sets = {{{sets[0].effective & kept, sets[0].permitted & kept, sets[0].inheritable & kept}}};
  return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

} // namespace

bool path_shield::is_possible() {
  return landlock_version() >= 2;
}

bool path_shield::hinders(std::span<const fs::path> withheld, const fs::path& path) {
  std::error_code error;
  fs::path existing = fs::weakly_canonical(path, error);
  while (existing.has_relative_path() && !fs::exists(existing, error)) {
    existing = existing.parent_path();
  }
  return is_possible() && std::ranges::any_of(real_paths(withheld), [&](const fs::path& each) {
           return lies_within(each, existing) || lies_within(existing, each);
         });
}

path_shield::path_shield(std::span<const fs::path> withheld, std::span<const fs::path> granted) {
  if (withheld.empty() || !is_possible()) {
    return;
  }
  const ruleset_attributes attributes{
      .handled_file_rights = folder_rights(),
      .scopes = landlock_version() >= version_with_scopes ? scope_of_signals : 0};
  rules_ = file_descriptor(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
  if (!rules_.is_open()) {
    throw std::system_error(errno, std::generic_category(), "cannot make Landlock rules");
  }
  const std::vector<fs::path> secrets = real_paths(withheld);
  grant_all_but(rules_.get(), "/", secrets);
  for (const fs::path& path : real_paths(granted)) {
    if (std::ranges::none_of(secrets, [&](const auto& each) { return lies_within(each, path); })) {
      grant(rules_.get(), path, LANDLOCK_ACCESS_FS_READ_FILE);
    }
  }
}

bool path_shield::raise() const {
  return !rules_.is_open() ||
         (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && drop_capabilities() &&
          ::syscall(SYS_landlock_restrict_self, rules_.get(), 0) == 0);
}

} // namespace troupe::transport
