#pragma once

#include <string>
#include <vector>

#include "cluster/types/cluster_view.hpp"
#include "cluster/types/model_claim.hpp"

namespace troupe::cluster {

struct peer_claim {
  std::string node;
  model_claim claim;
};

/// What the other live nodes say of one edition, in the order of their names.
class peer_claims {
public:
  /// `since` is when this node learnt of the edition.
  peer_claims(const cluster_view& view, const model_edition& edition, time_point since,
              time_point now);

  /// Those at this stage that have a version, or with `failed` an error of their own to tell.
  [[nodiscard]] std::vector<peer_claim> at(claim_stage stage) const;

  /// Those that may be about to find it. Any node may have a path; a name is looked up by those
  /// that need it. One that is slow, or of an earlier release, is waited for only so long.
  [[nodiscard]] const std::vector<std::string>& awaited() const { return awaited_; }

private:
  std::vector<peer_claim> claims_;
  std::vector<std::string> awaited_;
};

bool is_path(const model_edition& edition);

} // namespace troupe::cluster
