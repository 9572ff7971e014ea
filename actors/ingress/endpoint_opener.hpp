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
/// When an endpoint's model changes, requests go on using the old tokenizer, and so the old
/// replicas, until a replica of the new model is ready.
class endpoint_opener {
public:
  endpoint_opener(endpoint_directory& directory, cluster::time_point now)
      : directory_(directory), deadline_(now + start_timeout) {}

  /// Returns the endpoints to load. Answer each with `loaded` or `refused`, and then call it again.
  [[nodiscard]] std::vector<endpoint_view> follow(const cluster::cluster_view& view,
                                                  cluster::time_point now);

  void loaded(std::shared_ptr<const served_endpoint> endpoint);
  void refused(const endpoint_view& endpoint, const std::string& error, cluster::time_point now);

  /// Whether each endpoint of the first order has reached its minimum, failed or timed out.
  [[nodiscard]] bool has_started(const cluster::cluster_view& view, cluster::time_point now) const;

private:
  /// One of an endpoint's models.
  struct edition {
    /// The latest that has been sent for loading.
    std::optional<std::uint64_t> revision;
    std::shared_ptr<const served_endpoint> loaded;
    std::optional<std::string> error;
    cluster::time_point retry_at = cluster::time_point::max();
    /// The endpoint's settings name it.
    bool is_latest = false;
  };

  struct progress {
    /// By model key: the one that the settings name, and those that replicas still run.
    std::map<std::string, edition> editions;
    std::shared_ptr<const served_endpoint> served;
  };

  /// Null if it is no longer wanted.
  edition* find_edition(const endpoint_view& wanted);
  void choose_edition(const std::string& endpoint, progress& state);

  endpoint_directory& directory_;
  cluster::time_point deadline_;
  std::map<std::string, progress> endpoints_;
  std::optional<std::set<std::string>> known_at_start_;
};

} // namespace troupe::actors
