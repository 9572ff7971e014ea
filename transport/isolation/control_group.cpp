#include "transport/isolation/control_group.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "transport/process/proc_files.hpp"

namespace troupe::transport {
namespace {

bool write_setting(const std::filesystem::path& file, std::string_view value) {
  const file_descriptor setting(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
  return setting.is_open() &&
         ::write(setting.get(), value.data(), value.size()) == std::ssize(value);
}

template <class Word>
std::vector<Word> read_words(const std::filesystem::path& file) {
  std::ifstream text(file);
  return {std::istream_iterator<Word>(text), std::istream_iterator<Word>()};
}

bool lists_both_controllers(const std::filesystem::path& file) {
  const auto names = read_words<std::string>(file);
  return std::ranges::count(names, "cpu") > 0 && std::ranges::count(names, "memory") > 0;
}

bool is_our_descendant(std::int32_t pid) {
  while (pid > 0 && pid != ::getpid()) {
    pid = read_task_status(proc_folder(pid)).value_or(task_status{}).parent;
  }
  return pid > 0;
}

} // namespace

bool open_unified_cgroup(const std::filesystem::path& own) {
  const std::filesystem::path control = own / "cgroup.subtree_control";
  if (lists_both_controllers(control)) {
    return true;
  }
  const auto pids = read_words<std::int32_t>(own / "cgroup.procs");
  if (!lists_both_controllers(own / "cgroup.controllers") ||
      !std::ranges::all_of(pids, is_our_descendant)) {
    return false;
  }
  const std::filesystem::path leaf = own / "troupe-node";
  std::error_code ignored;
  std::filesystem::create_directory(leaf, ignored);
  for (const std::int32_t pid : pids) {
    write_setting(leaf / "cgroup.procs", std::to_string(pid));
  }
  return write_setting(control, "+cpu +memory");
}

control_group::control_group(const std::filesystem::path& parent)
    : folder_(parent), members_(::open(file("cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC)) {
  if (!members_.is_open()) {
    throw std::system_error(errno, std::generic_category(), "cannot use a control group");
  }
}

bool control_group::limit_memory(std::uint64_t bytes) const {
  const std::string limit = std::to_string(bytes);
  if (write_setting(file("memory.max"), limit)) {
    write_setting(file("memory.swap.max"), "0");
    return true;
  }
  const bool is_set = write_setting(file("memory.limit_in_bytes"), limit);
  if (is_set && !write_setting(file("memory.memsw.limit_in_bytes"), limit)) {
    write_setting(file("memory.swappiness"), "0");
  }
  return is_set;
}

void control_group::limit_cpus(std::uint64_t count) const {
  // The period of a new group, in either version.
  constexpr std::uint64_t period_microseconds = 100'000;
  const std::string quota = std::to_string(count * period_microseconds);
  if (!write_setting(file("cpu.max"), quota)) {
    write_setting(file("cpu.cfs_quota_us"), quota);
  }
}

void control_group::give_way(bool is_wanted) const {
  write_setting(file("cpu.idle"), is_wanted ? "1" : "0");
}

bool control_group::enter() const {
  return ::write(members_.get(), "0", 1) == 1;
}

bool control_group::has_run_out() const {
  return sum_fields(file("memory.events"), {"oom_kill"}).value_or(0) > 0 ||
         sum_fields(file("memory.oom_control"), {"oom_kill"}).value_or(0) > 0;
}

std::optional<std::uint64_t> control_group::peak_memory_bytes() const {
  for (const char* name : {"memory.peak", "memory.max_usage_in_bytes"}) {
    if (const auto words = read_words<std::uint64_t>(file(name)); !words.empty()) {
      return words.front();
    }
  }
  return std::nullopt;
}

std::chrono::nanoseconds control_group::throttled_time() const {
  if (const auto microseconds = sum_fields(file("cpu.stat"), {"throttled_usec"})) {
    return std::chrono::microseconds(*microseconds);
  }
  return std::chrono::nanoseconds(sum_fields(file("cpu.stat"), {"throttled_time"}).value_or(0));
}

void control_group::empty() const {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (std::chrono::steady_clock::now() < deadline) {
    auto pids = read_words<std::int32_t>(file("cgroup.procs"));
    // It stands for a process of another namespace, and `kill` would take it for our own group.
    std::erase(pids, 0);
    if (pids.empty()) {
      return;
    }
    for (const std::int32_t pid : pids) {
      ::kill(pid, SIGKILL);
    }
    std::this_thread::sleep_for(2ms);
  }
}

std::filesystem::path control_group::file(std::string_view name) const {
  return folder_.path() / name;
}

} // namespace troupe::transport
