#include "transport/process/process_tree.hpp"

#include <csignal>
#include <set>
#include <string>

#include "transport/process/proc_files.hpp"

namespace troupe::transport {
namespace {

constexpr std::uint64_t kibibyte = 1024;

std::uint64_t resident_bytes(std::int32_t pid) {
  return kibibyte *
         sum_fields(proc_folder(pid) / "status", {"RssAnon:", "RssShmem:", "VmSwap:"}).value_or(0);
}

} // namespace

process_tree::process_tree(std::int32_t root) : root_(root) {
  std::shared_ptr<const process_table> table = list_processes(recent);
  if (!table->by_pid.contains(root)) {
    table = list_processes({});
  }
  if (const auto found = table->by_pid.find(root); found != table->by_pid.end()) {
    members_.push_back(found->second);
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

void process_tree::survey(std::chrono::milliseconds max_age) {
  const std::scoped_lock lock(survey_mutex_);
  const std::shared_ptr<const process_table> table = list_processes(max_age);
  std::vector<member> found = members();
  std::erase_if(found, [&](const member& each) {
    const auto listed = table->by_pid.find(each.pid);
    return listed == table->by_pid.end() || listed->second.start_ticks != each.start_ticks;
  });
  std::set<std::int32_t> pids;
  for (const member& each : found) {
    pids.insert(each.pid);
  }
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (auto [child, end] = table->by_parent.equal_range(found[index].pid); child != end;
         ++child) {
      if (pids.insert(child->second.pid).second) {
        found.push_back(child->second);
      }
    }
  }
  const std::scoped_lock publishing(members_mutex_);
  members_ = std::move(found);
}

} // namespace troupe::transport
