#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/ingress/endpoint_directory.hpp"

namespace troupe::actors {

/// `/ready` waits no longer than this for the endpoints known at start.
inline constexpr std::chrono::minutes start_timeout{15};

/// Keeps the directory's endpoints in line with the view, and says when the ingress is ready.
///
/// Each revision has its own tokenizer or signature. In a rollout both are served. Otherwise
/// requests go to an earlier revision only until a replica of the latest one is ready.
class endpoint_opener {
public:
  endpoint_opener(endpoint_directory& directory, cluster::time_point now)
      : directory_(directory), deadline_(now + start_timeout) {}

  /// Returns the endpoints to load. Answer each with `loaded` or `refused`, and then call it again.
  [[nodiscard]] std::vector<endpoint_view> follow(const cluster::cluster_view& view,
                                                  cluster::time_point now);

  void loaded(std::shared_ptr<const served_endpoint> endpoint);
  void refused(const endpoint_view& endpoint, const std::string& error, cluster::time_point now);

  /// For both revisions of each rollout, without counts.
  [[nodiscard]] std::vector<cluster::revision_trial> trials(
      const cluster::cluster_view& view) const;

  /// Whether each endpoint of the first order has reached its minimum, failed or timed out.
  [[nodiscard]] bool has_started(const cluster::cluster_view& view, cluster::time_point now) const;

private:
  /// One of an endpoint's revisions.
  struct edition {
    std::shared_ptr<const served_endpoint> loaded;
    std::optional<std::string> error;
    cluster::time_point load_at = cluster::time_point::min();
  };

  struct progress {
    /// By revision: the latest, the other of a rollout, and those that replicas still run.
    std::map<std::uint64_t, edition> editions;
    /// Outside a rollout it has no `previous`.
    served_pair served;
  };

  /// Null if it is no longer wanted.
  edition* find_edition(const endpoint_view& wanted);
  void choose_edition(const cluster::endpoint_record& endpoint, progress& state);

  endpoint_directory& directory_;
  cluster::time_point deadline_;
  std::map<std::string, progress> endpoints_;
  std::optional<std::set<std::string>> known_at_start_;
};

} // namespace troupe::actors
