#pragma once

#include <mutex>
#include <vector>

#include "actors/accounts/node_meter.hpp"
#include "actors/accounts/usage_archive.hpp"
#include "cluster/metering/recent_use.hpp"
#include "transport/telemetry/node_metrics.hpp"

namespace troupe::actors {

/// All that an ingress node counts, kept by the node so that it outlives any actor. Any thread may
/// use it.
class node_books {
public:
  /// The arguments are those of `node_meter` and `usage_archive`.
  node_books(std::uint64_t incarnation, std::function<void()> wake, std::string node,
             std::filesystem::path ledger)
      : meter_(incarnation, std::move(wake)), archive_(std::move(node), std::move(ledger)) {}
  node_books(const node_books&) = delete;
  node_books& operator=(const node_books&) = delete;

  ~node_books() { post_usage(); }

  [[nodiscard]] node_meter& meter() { return meter_; }
  [[nodiscard]] usage_archive& archive() { return archive_; }
  [[nodiscard]] transport::telemetry::node_metrics& metrics() { return metrics_; }

  /// Brings the archive, the metrics and the log up to date with the meter.
  void post_usage();
  /// In the minute up to the last posting.
  [[nodiscard]] std::vector<cluster::endpoint_use> recent_use();

private:
  node_meter meter_;
  usage_archive archive_;
  transport::telemetry::node_metrics metrics_;
  /// So that no call returns while another still holds rows that it has taken.
  std::mutex posting_;
  cluster::recent_use recent_;
};

} // namespace troupe::actors
