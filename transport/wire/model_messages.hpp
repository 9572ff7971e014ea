#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "transport/wire/frame.hpp"

namespace troupe::transport::wire {

/// Asks a node for a part of a model that it holds. A `model_piece` comes back, and a retry is
/// safe. Files go by their hashes, so a peer never names a path.
struct piece_request {
  std::uint64_t ticket = 0;
  std::string version;
  /// That of the version's inventory is the version itself. A file of the hub goes by the hub's
  /// hash, and the list of such files by a key that both nodes derive.
  std::string sha256;
  std::uint64_t offset = 0;
  std::uint32_t length = 0;

  bool operator==(const piece_request&) const = default;
};

struct model_piece {
  std::uint64_t ticket = 0;
  std::uint64_t offset = 0;
  std::uint64_t file_size = 0;
  frame bytes;
  /// Present: why there are none.
  std::optional<std::string> refusal;

  bool operator==(const model_piece&) const = default;
};

using model_message = std::variant<piece_request, model_piece>;

frame encode_model_message(const model_message& message);

/// Absent: a kind of message that a later release has added. Throws `wire_error`.
std::optional<model_message> decode_model_message(const frame& bytes);

} // namespace troupe::transport::wire
