#include "transport/isolation/enclosure.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <system_error>

#include <fmt/format.h>

#include "transport/isolation/courtesy.hpp"

namespace troupe::transport {
namespace {

std::shared_ptr<const control_group> try_group(const std::optional<std::filesystem::path>& parent) {
  try {
    return parent ? std::make_shared<control_group>(*parent) : nullptr;
  } catch (const std::system_error&) {
    return nullptr;
  }
}

/// Too short for one thread to fill the room that is left.
std::chrono::milliseconds pause_for(std::uint64_t room_bytes) {
  constexpr std::uint64_t fastest_bytes_per_millisecond = 2'000'000;
  return std::chrono::milliseconds(
      std::clamp<std::uint64_t>(room_bytes / fastest_bytes_per_millisecond, 100, 1000));
}

/// The longest that a worker which gives way can be starved.
constexpr std::chrono::milliseconds courteous_pause{200};

std::uint64_t in_mebibytes(std::uint64_t bytes) {
  return bytes >> 20U;
}

} // namespace

enclosure::enclosure(child_command command, const engine::resource_grant& grant,
                     const cgroup_parents& parents, file_descriptor link,
                     child_process::output_listener on_output, child_process::exit_listener on_exit)
    : grant_(grant), cores_(grant.threads), scratch_(std::filesystem::temp_directory_path()) {
  make_groups(parents);
  command.variables.try_emplace("TMPDIR", scratch_.path());
  command.before_exec = [this] { return enter(); };
  process_.emplace(command, std::move(link), std::move(on_output),
                   [this, on_exit = std::move(on_exit)](process_end end) {
                     clear_out();
                     on_exit(std::move(end));
                   });
  {
    const std::scoped_lock lock(mutex_);
    tree_ = std::make_shared<process_tree>(pid());
  }
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

cluster::process_vitals enclosure::vitals(vitals_depth depth) const {
  cluster::process_vitals vitals = tree()->vitals(depth);
  vitals.throttled_time = throttled_time_;
  vitals.memory_share = memory_share_;
  return vitals;
}

void enclosure::kill() const {
  // Dying takes a core too.
  if (cpu_group_) {
    cpu_group_->give_way(false);
  }
  tree()->kill();
  process_->kill();
}

std::string enclosure::terms() const {
  const std::vector<int>& cpus = cores_.cpus();
  return fmt::format("on {}, with {} MiB {}",
                     cpus.empty() ? "all CPUs" : fmt::format("CPUs {}", fmt::join(cpus, ",")),
                     in_mebibytes(limit_bytes()),
                     memory_group_ ? "in a control group" : "under a memory watch");
}

std::optional<std::string> enclosure::overrun() const {
  std::unique_lock lock(mutex_);
  std::optional<std::uint64_t> used = fatal_bytes_;
  lock.unlock();
  if (memory_group_ && memory_group_->has_run_out()) {
    used = memory_group_->peak_memory_bytes().value_or(limit_bytes());
  }
  if (!used) {
    return std::nullopt;
  }
  return fmt::format(
      "its worker ran out of memory: it had {} MiB, and the limit is {} MiB (a grant of {} MiB, "
      "and {} MiB for the worker); raise resources.memory, unless the model leaks",
      in_mebibytes(*used), in_mebibytes(limit_bytes()), in_mebibytes(grant_.memory_bytes),
      in_mebibytes(overhead_bytes));
}

std::shared_ptr<process_tree> enclosure::tree() const {
  const std::scoped_lock lock(mutex_);
  return tree_;
}

bool enclosure::enter() const {
  return ::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && (!cpu_group_ || cpu_group_->enter()) &&
         (!memory_group_ || memory_group_->enter()) && cores_.enter();
}

void enclosure::make_groups(const cgroup_parents& parents) {
  const auto& cpu_parent = parents.unified ? parents.unified : parents.cpu;
  const auto& memory_parent = parents.unified ? parents.unified : parents.memory;
  cpu_group_ = try_group(cpu_parent);
  memory_group_ = memory_parent == cpu_parent ? cpu_group_ : try_group(memory_parent);
  // On its own CPUs it never reaches this quota, which binds only code that changes its affinity.
  if (cpu_group_ && !cores_.cpus().empty()) {
    cpu_group_->limit_cpus(cores_.cpus().size());
  }
  if (memory_group_ && !memory_group_->limit_memory(limit_bytes())) {
    memory_group_.reset();
  }
}

void enclosure::watch(const std::stop_token& stop) {
  const std::shared_ptr<process_tree> processes = tree();
  std::condition_variable_any never;
  courtesy manners(grant_.threads);
  while (!stop.stop_requested()) {
    processes->survey(process_tree::recent);
    if (cpu_group_ && manners.observe(processes->vitals(vitals_depth::process).cpu_time,
                                      std::chrono::steady_clock::now())) {
      cpu_group_->give_way(manners.gives_way());
    }
    const std::uint64_t resident = processes->most_memory_bytes();
    memory_share_ = static_cast<double>(resident) / static_cast<double>(limit_bytes());
    throttled_time_ = cpu_group_ ? cpu_group_->throttled_time() : cluster::duration();
    std::uint64_t used = memory_group_ ? 0 : resident;
    if (used > limit_bytes()) {
      used = processes->exact_memory_bytes();
    }
    std::unique_lock lock(mutex_);
    if (used > limit_bytes()) {
      fatal_bytes_ = used;
    }
    // The kernel kills only the largest process, and the rest may not notice.
    if (fatal_bytes_ || (memory_group_ && memory_group_->has_run_out())) {
      lock.unlock();
      kill();
      return;
    }
    const std::chrono::milliseconds pause = pause_for(limit_bytes() - used);
    never.wait_for(lock, stop, manners.gives_way() ? std::min(pause, courteous_pause) : pause,
                   [] { return false; });
  }
}

void enclosure::clear_out() const {
  if (const std::shared_ptr<process_tree> processes = tree()) {
    processes->kill();
  }
  for (const auto& group : {cpu_group_, memory_group_}) {
    if (group) {
      group->empty();
    }
  }
}

} // namespace troupe::transport
