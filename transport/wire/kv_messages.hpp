#pragma once

#include <optional>
#include <string>

#include "engine/types/kv_letter.hpp"
#include "transport/wire/frame.hpp"

namespace troupe::transport::wire {

/// From a replica on the sending node to one on the receiving node.
struct kv_parcel {
  std::string from;
  std::string to;
  /// Absent: `from` has no worker, or no longer the one that `to` has dealt with.
  std::optional<engine::kv_letter> letter;

  bool operator==(const kv_parcel&) const = default;
};

frame encode_kv(kv_parcel parcel);

/// Absent: a kind of message that a later release has added. Throws `wire_error`.
std::optional<kv_parcel> decode_kv(const frame& bytes);

} // namespace troupe::transport::wire
