#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "engine/types/replica.hpp"
#include "transport/isolation/control_group.hpp"
#include "transport/isolation/core_claim.hpp"
#include "transport/isolation/held_folder.hpp"
#include "transport/process/child_process.hpp"
#include "transport/process/process_tree.hpp"

namespace troupe::transport {

/// A child that, with all its descendants, stays on its own cores and within its memory, and has a
/// temporary folder of its own. None of them outlasts it. Any thread may call it.
///
/// The kernel enforces the memory where it gives us a control group. Elsewhere a thread watches.
class enclosure {
public:
  /// Beside the grant, for the worker's own code and buffers. Placement counts as much.
  static constexpr std::uint64_t overhead_bytes = std::uint64_t{48} << 20U;

  /// Throws `std::system_error`.
  enclosure(child_command command, const engine::resource_grant& grant,
            const cgroup_parents& parents, file_descriptor link,
            child_process::output_listener on_output, child_process::exit_listener on_exit);
  enclosure(const enclosure&) = delete;
  enclosure& operator=(const enclosure&) = delete;
  ~enclosure() = default;

  [[nodiscard]] std::int32_t pid() const { return process_->pid(); }
  [[nodiscard]] cluster::process_vitals vitals(vitals_depth depth) const;
  void kill() const;

  /// Such as "on CPUs 2,3, with 512 MiB in a control group".
  [[nodiscard]] std::string terms() const;

  /// Present if it has been killed for its memory: the numbers, and the way out.
  [[nodiscard]] std::optional<std::string> overrun() const;

private:
  [[nodiscard]] std::uint64_t limit_bytes() const { return grant_.memory_bytes + overhead_bytes; }
  [[nodiscard]] std::shared_ptr<process_tree> tree() const;
  [[nodiscard]] bool enter() const;
  void make_groups(const cgroup_parents& parents);
  void watch(const std::stop_token& stop);
  void clear_out() const;

  engine::resource_grant grant_;
  core_claim cores_;
  held_folder scratch_;
  /// Each is null if there is none. They may be the same.
  std::shared_ptr<const control_group> cpu_group_;
  std::shared_ptr<const control_group> memory_group_;

  /// As the watcher last saw them.
  std::atomic<double> memory_share_ = 0;
  std::atomic<cluster::duration> throttled_time_{};

  mutable std::mutex mutex_;
  /// Null until the child has started, which may be after it has ended.
  std::shared_ptr<process_tree> tree_;
  std::optional<std::uint64_t> fatal_bytes_;

  std::optional<child_process> process_;
  std::jthread watcher_;
};

} // namespace troupe::transport
