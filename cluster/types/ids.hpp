#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace troupe::cluster {

/// Names one client request in the whole cluster. An ingress counts up from a random number.
enum class request_id : std::uint64_t {};

/// One try at a request. An ingress that gives up on one raises the number, and drops whatever
/// still arrives for the lower ones.
struct attempt_id {
  request_id request{};
  std::uint32_t number = 0;

  auto operator<=>(const attempt_id&) const = default;
};

/// A replica keeps its id when its worker is restarted.
struct replica_id {
  std::string endpoint;
  std::uint32_t index = 0;
  /// A node runs each further rank of a replica as if it were one itself. Routers never see those.
  std::uint32_t rank = 0;

  [[nodiscard]] bool is_follower() const { return rank > 0; }
  [[nodiscard]] replica_id at_rank(std::uint32_t other) const { return {endpoint, index, other}; }
  auto operator<=>(const replica_id&) const = default;
};

/// As in `chat-0`, or `chat-0.1` for its rank 1. Endpoint names are URL-safe, so this is safe in a
/// header.
inline std::string to_string(const replica_id& id) {
  return id.endpoint + "-" + std::to_string(id.index) +
         (id.is_follower() ? "." + std::to_string(id.rank) : "");
}

} // namespace troupe::cluster
