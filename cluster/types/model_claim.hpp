#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace troupe::cluster {

/// The model of one revision of an endpoint. All nodes serve the same files for it, however its
/// name moves meanwhile.
struct model_edition {
  std::string endpoint;
  std::uint64_t revision = 0;
  std::string model;

  auto operator<=>(const model_edition&) const = default;
};

enum class claim_stage : std::uint8_t {
  looking,
  /// There is nothing at the model's path on this node.
  absent,
  failed,
  /// It has found a version, and waits to hear what the others have.
  offered,
  /// Like `offered`, but all it has is a copy from an earlier run.
  remembered,
  /// It serves that version, and gives its files to peers.
  held,
};

/// How far one node has come with an edition.
struct model_claim {
  model_edition edition;
  claim_stage stage = claim_stage::looking;
  /// A commit of the hub, or a hash of the files. Empty: there is nothing to agree on.
  std::string version;
  /// Present: the node cannot serve it, and expects no help from a peer.
  std::optional<std::string> error;

  bool operator==(const model_claim&) const = default;
};

/// Of `cluster_view::sources`.
inline std::string source_key(const model_edition& edition) {
  return edition.endpoint + "@" + std::to_string(edition.revision) + " " + edition.model;
}

} // namespace troupe::cluster
