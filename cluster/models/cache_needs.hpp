#pragma once

#include <set>

#include "cluster/types/model_claim.hpp"

namespace troupe::cluster {

/// Which editions' files a node keeps from eviction. It does not depend on whether they have a
/// worker. Models are named without a URL's query, since these names reach the disk.
struct cache_needs {
  /// Those that are deployed, or still run.
  std::set<model_edition> wanted;
  /// Those of them whose files this node has not wholly found, and has not failed to find. What it
  /// has from before may be just what they will need.
  std::set<model_edition> unsettled;
  /// No order is running, so all that is about to be used has been leased.
  bool is_idle = false;

  /// Whether to keep the files found for this edition, in this run or an earlier one.
  [[nodiscard]] bool keeps(const model_edition& edition, bool is_of_earlier_run) const;

  bool operator==(const cache_needs&) const = default;
};

/// As `cache_needs` names it.
model_edition shown_edition(model_edition edition);

} // namespace troupe::cluster
