#include "transport/process/process_table.hpp"

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <set>

#include "transport/process/proc_files.hpp"

namespace troupe::transport {
namespace {

/// Longer than this, and a pid may have been used again since it was last listed.
constexpr std::chrono::seconds trusted_time{5};

/// Empty if they cannot all be listed, as when this process is out of descriptors.
std::set<std::int32_t> all_pids() {
  std::set<std::int32_t> pids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    if (const long pid = std::strtol(entry->path().filename().c_str(), nullptr, 10); pid > 0) {
      pids.insert(static_cast<std::int32_t>(pid));
    }
  }
  if (error) {
    pids.clear();
  }
  return pids;
}

/// Reads only processes that are new, and those whose parent has ended.
process_table table_after(const process_table& earlier) {
  process_table table{.taken_at = std::chrono::steady_clock::now()};
  const bool is_trusted = table.taken_at < earlier.taken_at + trusted_time;
  const std::set<std::int32_t> pids = all_pids();
  // A tree would take its members for ended, and never find them again.
  if (pids.empty()) {
    return earlier;
  }
  const auto add = [&](const listed_process& process) {
    table.by_pid.emplace(process.pid, process);
    table.by_parent.emplace(process.parent, process);
  };
  for (const std::int32_t pid : pids) {
    const auto known = is_trusted ? earlier.by_pid.find(pid) : earlier.by_pid.end();
    if (known != earlier.by_pid.end() &&
        (known->second.parent == 0 || pids.contains(known->second.parent))) {
      add(known->second);
    } else if (const auto status = read_task_status(proc_folder(pid))) {
      add({pid, status->parent, status->start_ticks});
    }
  }
  return table;
}

} // namespace

std::shared_ptr<const process_table> list_processes(std::chrono::milliseconds max_age) {
  static std::mutex mutex;
  static auto latest = std::make_shared<const process_table>();
  const auto oldest = std::chrono::steady_clock::now() - max_age;
  const std::scoped_lock lock(mutex);
  if (latest->taken_at < oldest) {
    latest = std::make_shared<const process_table>(table_after(*latest));
  }
  return latest;
}

} // namespace troupe::transport
