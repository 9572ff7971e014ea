#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "cluster/models/peer_claims.hpp"
#include "cluster/models/wanted_editions.hpp"
#include "cluster/replicas/restart_backoff.hpp"
#include "cluster/types/event.hpp"

namespace troupe::cluster {

using shelf_effects = std::vector<std::variant<fetch_order, event>>;

/// Decides which models a node fetches, and agrees with its peers on the version of each edition.
///
/// A version that a live node holds is the edition's, and every other node gets that one. While
/// nobody holds any, each offers what it has found. For a name, the first node's offer wins. For a
/// path the offers must be equal, since nothing tells which of two the operator meant. It takes no
/// leader, and if two sides of a partition have chosen differently, the first holder's stands.
class model_shelf {
public:
  /// Takes over what the view shows this node to hold, from a shelf that ran before it.
  explicit model_shelf(const cluster_view& view);

  /// Call it for each view, and again after either of the next two.
  [[nodiscard]] shelf_effects follow(const cluster_view& view, time_point now);

  /// Each order ends once, and an edition has one at a time.
  [[nodiscard]] shelf_effects end_fetch(const model_edition& edition, fetch_result result,
                                        time_point now);
  /// The files that had this version have been changed on this node's disk.
  [[nodiscard]] shelf_effects spoil(const std::string& version);

  [[nodiscard]] std::vector<model_claim> claims() const;
  [[nodiscard]] std::vector<model_summary> summaries() const;
  [[nodiscard]] std::map<std::string, engine::model_source> sources() const;
  /// The only ones whose files peers may have.
  [[nodiscard]] std::set<std::string> versions_held() const;
  /// With those that it may yet come to hold. Absent while a fetch may be finding another.
  [[nodiscard]] std::optional<std::set<std::string>> versions_found() const;
  [[nodiscard]] cache_needs needs() const;

private:
  struct entry {
    edition_wish wish;
    time_point since;
    claim_stage stage = claim_stage::looking;
    /// Present when it is offered, remembered or held.
    std::optional<fetched_model> found;
    /// Of the latest order, if that failed.
    std::optional<std::string> failure;
    /// What the node says, once no peer may yet help.
    std::optional<std::string> verdict;
    /// The version that the orders ask for. Empty: any.
    std::string sought;
    /// The one that it held before, and that running workers may still have.
    std::string earlier;
    bool is_fetching = false;
    /// Otherwise it is kept only until its order has ended.
    bool is_wanted = true;
    time_point next_try = time_point::min();
    restart_backoff backoff;
  };

  class turn;

  std::string node_;
  std::map<model_edition, entry> entries_;
};

} // namespace troupe::cluster
