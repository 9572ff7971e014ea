#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "transport/process/file_descriptor.hpp"
#include "transport/process/group_guard.hpp"

namespace troupe::transport {

/// Where a child finds its end of the link to its parent.
inline constexpr int inherited_link_descriptor = 3;

struct child_command {
  std::filesystem::path program;
  /// Starting with the name that the program sees as its own.
  std::vector<std::string> arguments;
  /// The child inherits the environment without these.
  std::vector<std::string> withheld_variables;
  /// It gets these, whatever it would inherit.
  std::map<std::string, std::string> variables;
  /// If not, it gets only `variables`.
  bool inherits_environment = true;
  /// Empty: ours. A relative `program` is looked for there.
  std::filesystem::path working_folder;
  /// It may start processes of its own. A guard then ends its whole process group if this process
  /// dies without a chance to.
  bool may_have_children = false;
  /// Files and folders that it cannot open, where the kernel allows: see `path_shield`.
  std::vector<std::filesystem::path> withheld_paths;
  /// What it may read within those.
  std::vector<std::filesystem::path> granted_paths;
  /// Runs in the child, where it must neither allocate nor lock. If it returns false, the child
  /// exits with code 126.
  std::function<bool()> before_exec;
};

struct process_end {
  /// Such as "exited with code 1".
  std::string how;
  /// It exited, aborted or faulted, rather than being killed by another process.
  bool is_own_doing = false;
};

struct socket_pair {
  file_descriptor near;
  file_descriptor far;
};

/// Two connected sockets. They have no address, so nobody else can reach either. Throws
/// `std::system_error`.
socket_pair make_socket_pair();

/// A process that cannot outlive this object, nor this process, even after `kill -9`.
///
/// It has a process group of its own, so a terminal's Ctrl-C does not reach it. The rest of that
/// group ends when it does. It inherits no file but `link`, which may be closed.
class child_process {
public:
  /// Called on another thread with each piece of its standard output and standard error.
  using output_listener = std::function<void(std::string_view)>;
  /// Called once, on another thread, after the last output.
  using exit_listener = std::function<void(process_end)>;

  /// Throws `std::system_error`. A program that cannot be run exits with code 127.
  child_process(const child_command& command, file_descriptor link, output_listener on_output,
                exit_listener on_exit);
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  /// Kills the process and waits for it.
  ~child_process();

  [[nodiscard]] std::int32_t pid() const { return pid_; }

  /// Kills its group. Safe after the exit too: the pid stays reserved while this object lives.
  void kill() const;

private:
  void end();

  std::int32_t pid_ = 0;
  std::thread parent_thread_;
  std::optional<group_guard> guard_;
};

} // namespace troupe::transport
