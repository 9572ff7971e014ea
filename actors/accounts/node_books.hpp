#pragma once

#include <mutex>
#include <vector>

#include "actors/accounts/chronicle.hpp"
#include "actors/accounts/node_meter.hpp"
#include "actors/accounts/usage_archive.hpp"
#include "cluster/metering/load_history.hpp"
#include "transport/telemetry/node_metrics.hpp"

namespace troupe::actors {

/// All that a node counts, kept by the node so that it outlives any actor. Any thread may
/// use it.
class node_books {
public:
  /// The arguments are those of `node_meter`, `usage_archive` and `chronicle`.
  node_books(std::uint64_t incarnation, std::function<void()> wake, std::filesystem::path ledger,
             const chronicle_settings& stories)
      : meter_(incarnation, std::move(wake)),
        archive_(stories.node, std::move(ledger)),
        stories_(stories, metrics_) {}
  node_books(const node_books&) = delete;
  node_books& operator=(const node_books&) = delete;

  ~node_books() { post_usage(); }

  [[nodiscard]] node_meter& meter() { return meter_; }
  [[nodiscard]] usage_archive& archive() { return archive_; }
  [[nodiscard]] transport::telemetry::node_metrics& metrics() { return metrics_; }
  [[nodiscard]] chronicle& stories() { return stories_; }

  /// Brings the archive, the metrics and the log up to date with the meter.
  void post_usage();
  /// Extends the history of load, and prunes the metrics.
  void follow(const cluster::cluster_view& view, std::chrono::milliseconds unix_time);
  [[nodiscard]] std::vector<cluster::load_sample> history_of(const std::string& endpoint);

private:
  node_meter meter_;
  usage_archive archive_;
  transport::telemetry::node_metrics metrics_;
  chronicle stories_;
  /// So that no call returns while another still holds rows that it has taken.
  std::mutex posting_;
  cluster::load_history history_;
};

} // namespace troupe::actors
