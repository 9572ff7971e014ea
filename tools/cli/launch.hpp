#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/types/cluster_view.hpp"
#include "transport/process/child_process.hpp"
#include "transport/secrets/token_pointer.hpp"

// What `serve` and `node` both do to start a node.

namespace troupe::tools {

/// Prints a line at once, since scripts wait for it, and never fails.
void say(const std::string& line);

/// Prints a line for each replica.
void say_replicas(const cluster::cluster_view& view);

/// A node's admin token, which this user's shells can find for as long as the object lives.
class admin_access {
public:
  /// Takes the token from the environment, or else from the folder that `state_dir` gives. `port`
  /// serves the admin API, or is null. An error names `state_dir_setting` as the way out.
  admin_access(const std::function<std::filesystem::path()>& state_dir,
               std::string_view state_dir_setting, const transport::listener* port);

  [[nodiscard]] const std::string& token() const { return token_; }
  /// Where the user finds it.
  [[nodiscard]] const std::string& place() const { return place_; }

private:
  std::string token_;
  std::string place_;
  std::optional<transport::token_pointer> pointer_;
};

/// Workers get neither Troupe's and the hub's secrets nor `key_variables`.
transport::child_command make_worker_command(std::vector<std::string> key_variables = {});

} // namespace troupe::tools
