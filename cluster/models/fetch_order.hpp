#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "cluster/models/cache_needs.hpp"
#include "cluster/types/model_claim.hpp"
#include "engine/types/model_source.hpp"
#include "engine/types/ranks.hpp"

namespace troupe::cluster {

/// What a node wants with a model. Each takes all that those before it take.
enum class model_need : std::uint8_t {
  /// Nothing, but its peers may want files that it alone has.
  none,
  /// To decode requests, or to place replicas.
  reading,
  running,
};

struct fetched_model {
  engine::model_source source;
  /// Of an LLM for our own engine.
  std::uint64_t parameters = 0;
  std::uint64_t file_bytes = 0;
  /// As in a claim.
  std::string version;
  /// The files are the user's own, and may be changed under it.
  bool is_original = false;
  /// Its path is not on this node, and this is the copy that it served before it was restarted.
  bool is_remembered = false;
  /// If it was copied from a peer: the words for an event.
  std::string notice;
  /// Beside `parameters`.
  engine::model_outline outline;
};

struct fetch_failure {
  /// One line for the user.
  std::string error;
  bool is_absent = false;
};

using fetch_result = std::variant<fetched_model, fetch_failure>;

/// Find whatever the name means on this node, or for a name that can move, what it meant when the
/// revision was deployed.
struct find_any {
  /// As in an `edition_wish`.
  std::string pinned;
};

/// Get this version: from this node's own disk, or else the holder, or else the model's origin.
struct find_version {
  std::string version;
  std::string holder;
};

/// Build what a model lacks for this need: an encoder's graph, or a Python environment.
struct prepare_model {
  fetched_model model;
  model_need need = model_need::running;
};

struct fetch_order {
  model_edition edition;
  /// The endpoint's choice.
  std::optional<config::runtime_kind> runtime;
  /// `cache_needs` is for no edition: let go of all else, and bring the cache within its limit.
  std::variant<find_any, find_version, prepare_model, cache_needs> task;
};

inline bool lacks_graph(const engine::model_source& source) {
  return source.runtime == config::runtime_kind::onnx && !source.file;
}

inline bool lacks_python(const engine::model_source& source) {
  return source.runtime == config::runtime_kind::mlflow && !source.python;
}

} // namespace troupe::cluster
