#include "engine/machine/cgroup.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "engine/machine/kernel_files.hpp"

namespace troupe::engine::cgroup {
namespace {

namespace fs = std::filesystem;
using kernel_files::field;
using kernel_files::number;
using kernel_files::read;
using kernel_files::split;
using limit = std::optional<std::uint64_t>;

/// Stands for the v2 hierarchy where a v1 hierarchy is named by its controller.
constexpr std::string_view unified;

bool lists(std::string_view names, std::string_view name) {
  return std::ranges::count(split(names, ","), name) > 0;
}

/// From lines of the form "id:controllers:path".
std::optional<fs::path> own_group(const fs::path& root, std::string_view controller) {
  const auto text = read(root / "proc/self/cgroup");
  for (const auto line : split(text, "\n")) {
    const auto rest = line.substr(line.find(':') + 1);
    const auto colon = rest.find(':');
    const auto controllers = rest.substr(0, colon);
    const bool wanted = controller.empty() ? controllers.empty() : lists(controllers, controller);
    if (wanted && colon != std::string_view::npos) {
      return rest.substr(colon + 1);
    }
  }
  return std::nullopt;
}

/// The kernel writes spaces and backslashes in a mount's paths as three octal digits.
fs::path unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    if (text.size() >= 4 && text[0] == '\\') {
      plain += static_cast<char>((text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0'));
      text.remove_prefix(4);
    } else {
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

struct mount {
  /// The group that appears at `folder`. In a container it is often not the hierarchy's top.
  fs::path group;
  fs::path folder;
};

/// From lines of the form "id parent device group folder ... - type source options".
std::vector<mount> mounts(const fs::path& root, std::string_view controller) {
  std::vector<mount> found;
  const auto text = read(root / "proc/self/mountinfo");
  for (const auto line : split(text, "\n")) {
    const auto words = split(line, " ");
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 5 || words.end() - dash < 3) {
      continue;
    }
    const auto type = dash[1];
    const bool wanted = controller.empty() ? type == "cgroup2"
                                           : type == "cgroup" && lists(words.back(), controller);
    if (wanted) {
      found.push_back({unescaped(words[3]), root / unescaped(words[4]).relative_path()});
    }
  }
  return found;
}

/// The folders of this process's group and of those ancestors that it can see.
std::vector<fs::path> folders(const fs::path& root, std::string_view controller) {
  std::vector<fs::path> found;
  const auto group = own_group(root, controller);
  if (!group) {
    return found;
  }
  for (const auto& mounted : mounts(root, controller)) {
    found.push_back(mounted.folder);
    for (const auto& name : group->lexically_relative(mounted.group)) {
      if (name == "..") {
        break;
      }
      found.push_back(found.back() / name);
    }
  }
  return found;
}

limit tighter(limit first, limit second) {
  if (first && second) {
    return std::min(*first, *second);
  }
  return first ? first : second;
}

limit cores(limit quota, limit period) {
  if (!quota || !period || *period == 0) {
    return std::nullopt;
  }
  return *quota / *period;
}

limit room(limit bytes, limit used, limit active_cache, limit inactive_cache) {
  if (!bytes) {
    return std::nullopt;
  }
  const auto cache = active_cache.value_or(0) + inactive_cache.value_or(0);
  const auto pinned = std::max(used.value_or(0), cache) - cache;
  return *bytes - std::min(*bytes, pinned);
}

} // namespace

std::optional<fs::path> own_folder(const fs::path& root, std::string_view controller) {
  const auto group = own_group(root, controller);
  for (const auto& mounted : mounts(root, controller)) {
    const fs::path within = group.value_or("").lexically_relative(mounted.group);
    if (!within.empty() && *within.begin() != "..") {
      return mounted.folder / within;
    }
  }
  return std::nullopt;
}

limit core_quota(const fs::path& root) {
  limit least;
  for (const auto& folder : folders(root, unified)) {
    const auto text = read(folder / "cpu.max");
    const auto words = split(text, " \n");
    if (words.size() == 2) {
      least = tighter(least, cores(number(words[0]), number(words[1])));
    }
  }
  for (const auto& folder : folders(root, "cpu")) {
    const auto quota = number(read(folder / "cpu.cfs_quota_us"));
    const auto period = number(read(folder / "cpu.cfs_period_us"));
    least = tighter(least, cores(quota, period));
  }
  return least;
}

limit memory_room_bytes(const fs::path& root) {
  limit least;
  for (const auto& folder : folders(root, unified)) {
    // Past `memory.high` the process is not killed, but throttled until it is of no use.
    const auto bytes =
        tighter(number(read(folder / "memory.max")), number(read(folder / "memory.high")));
    const auto used = number(read(folder / "memory.current"));
    const auto stat = read(folder / "memory.stat");
    least = tighter(least, room(bytes, used, number(field(stat, "active_file")),
                                number(field(stat, "inactive_file"))));
  }
  for (const auto& folder : folders(root, "memory")) {
    const auto stat = read(folder / "memory.stat");
    // The second also covers the ancestors that a container cannot see.
    const auto bytes = tighter(number(read(folder / "memory.limit_in_bytes")),
                               number(field(stat, "hierarchical_memory_limit")));
    const auto used = number(read(folder / "memory.usage_in_bytes"));
    least = tighter(least, room(bytes, used, number(field(stat, "total_active_file")),
                                number(field(stat, "total_inactive_file"))));
  }
  return least;
}

} // namespace troupe::engine::cgroup
