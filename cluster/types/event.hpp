#pragma once

#include <chrono>
#include <string>

namespace troupe::cluster {

/// Something that happened, with its reason. It never holds a prompt or a secret.
struct event {
  /// In snake_case, such as `replica_placed`. Programs match on it.
  std::string kind;
  /// The node, endpoint, replica, token or actor that it is about.
  std::string subject;
  /// One line for a person, with the numbers.
  std::string message;
  /// The name of the token that asked for it. Empty: the cluster acted by itself.
  std::string by;
  /// The recorder fills in these two.
  std::string node;
  std::chrono::milliseconds unix_time{};

  bool operator==(const event&) const = default;
};

} // namespace troupe::cluster
