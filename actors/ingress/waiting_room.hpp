#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "cluster/types/dispatch.hpp"

namespace troupe::actors {

/// Bounds the memory of the new requests that wait for a replica, whose lines count only requests.
/// At each endpoint a tenant has a room, and another for what it has been guaranteed.
class waiting_room {
public:
  static constexpr std::size_t capacity_bytes = 256UL << 20U;

  struct room_key {
    std::string endpoint;
    std::string tenant;
    bool is_guaranteed = false;

    auto operator<=>(const room_key&) const = default;
  };

  struct seat {
    room_key room;
    std::size_t bytes = 0;
  };

  /// Absent if its room is full. An empty one takes a request of any size.
  std::optional<seat> enter(const std::string& endpoint, const cluster::request_claim& claim,
                            std::span<const engine::sequence_request> sequences);
  /// Empties `taken`, which may be empty already.
  void leave(std::optional<seat>& taken);

private:
  std::map<room_key, std::size_t> bytes_;
};

} // namespace troupe::actors
