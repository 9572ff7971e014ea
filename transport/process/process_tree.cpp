#include "transport/process/process_tree.hpp"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <string>

#include "transport/process/proc_files.hpp"

namespace troupe::transport {
namespace {

std::set<std::int32_t> all_pids() {
  std::set<std::int32_t> pids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    if (const long pid = std::strtol(entry->path().filename().c_str(), nullptr, 10); pid > 0) {
      pids.insert(static_cast<std::int32_t>(pid));
    }
  }
  return pids;
}

constexpr std::uint64_t kibibyte = 1024;

std::uint64_t resident_bytes(std::int32_t pid) {
  return kibibyte *
         sum_fields(proc_folder(pid) / "status", {"RssAnon:", "RssShmem:", "VmSwap:"}).value_or(0);
}

} // namespace

process_tree::process_tree(std::int32_t root) : root_(root) {
  if (const auto status = read_task_status(proc_folder(root))) {
    members_.push_back({root, status->parent, status->start_ticks});
    seen_[root] = members_.front();
  }
}

cluster::process_vitals process_tree::vitals(vitals_depth depth) const {
  cluster::process_vitals total;
  for (const member& each : members()) {
    const cluster::process_vitals own = read_vitals(each.pid, depth);
    const bool is_needed = each.pid == root_ || each.parent == root_;
    total.is_stopped = total.is_stopped || (own.is_stopped && is_needed);
    total.cpu_time += own.cpu_time;
    total.active_threads += own.active_threads;
    total.blocked_threads += own.blocked_threads;
  }
  return total;
}

std::uint64_t process_tree::most_memory_bytes() const {
  std::uint64_t total = 0;
  for (const member& each : members()) {
    total += resident_bytes(each.pid);
  }
  return total;
}

std::uint64_t process_tree::exact_memory_bytes() const {
  std::uint64_t total = 0;
  for (const member& each : members()) {
    const auto share =
        sum_fields(proc_folder(each.pid) / "smaps_rollup", {"Pss_Anon:", "Pss_Shmem:", "SwapPss:"});
    total += share ? kibibyte * *share : resident_bytes(each.pid);
  }
  return total;
}

void process_tree::kill() {
  survey();
  for (const member& each : members()) {
    const auto status = read_task_status(proc_folder(each.pid));
    if (status && status->start_ticks == each.start_ticks) {
      ::kill(each.pid, SIGKILL);
    }
  }
}

std::vector<process_tree::member> process_tree::members() const {
  const std::scoped_lock lock(members_mutex_);
  return members_;
}

void process_tree::survey() {
  const std::scoped_lock lock(survey_mutex_);
  const std::set<std::int32_t> pids = all_pids();
  std::erase_if(seen_, [&](const auto& each) { return !pids.contains(each.first); });
  std::vector<member> found;
  for (const std::int32_t pid : pids) {
    if (belongs(pid).value_or(false)) {
      found.push_back(*seen_.at(pid));
    }
  }
  const std::scoped_lock publishing(members_mutex_);
  members_ = std::move(found);
}

std::optional<bool> process_tree::belongs(std::int32_t pid) {
  if (const auto known = seen_.find(pid); known != seen_.end()) {
    return known->second.has_value();
  }
  const auto status = read_task_status(proc_folder(pid));
  if (!status) {
    return std::nullopt;
  }
  const std::optional<bool> is_member = status->parent == 0 ? false : belongs(status->parent);
  if (is_member) {
    seen_[pid] =
        *is_member ? std::optional(member{pid, status->parent, status->start_ticks}) : std::nullopt;
  }
  return is_member;
}

} // namespace troupe::transport
