#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/framework/work_queue.hpp"
#include "cluster/metering/usage_table.hpp"
#include "transport/ledger/ledger_file.hpp"

namespace troupe::actors {

/// Two whole months, so that one can be billed all through the next.
inline constexpr std::chrono::days usage_retention{62};
/// Rows that wait in memory for a disk that is slow, full or broken.
inline constexpr std::size_t max_unsaved_rows = 100'000;

/// One ingress's part of the usage ledger. It outlives the node's actors, and with a file also the
/// process. Any thread may call it, and no call waits for the disk.
class usage_archive {
public:
  /// An empty path: in memory. A file that cannot be used costs a warning, and is tried again.
  usage_archive(std::string node, std::filesystem::path file);
  usage_archive(const usage_archive&) = delete;
  usage_archive& operator=(const usage_archive&) = delete;
  /// Saves what is left.
  ~usage_archive();

  void add(const std::vector<cluster::usage_row>& rows, cluster::endpoint_prices prices);
  /// Calls `answer` once, on any thread, counting all that has been added.
  void find(cluster::usage_query query, const std::function<void(cluster::usage_report)>& answer);

private:
  /// Under the lock.
  work_queue& writer();
  void save();
  cluster::usage_report read(const cluster::usage_query& query);
  /// Returns why it failed, if it did.
  std::optional<std::string> with_ledger(const std::function<void(transport::ledger_file&)>& use);

  std::string node_;
  std::filesystem::path file_;
  std::mutex mutex_;
  cluster::usage_table unsaved_;
  cluster::endpoint_prices prices_;
  std::size_t dropped_rows_ = 0;
  bool is_save_queued_ = false;

  // Only the writer uses these three.
  std::optional<transport::ledger_file> ledger_;
  std::chrono::hours pruned_at_{};
  bool has_warned_ = false;
  /// Started by the first job.
  std::unique_ptr<work_queue> writer_;
};

} // namespace troupe::actors
