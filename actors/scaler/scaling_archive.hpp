#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "actors/framework/work_queue.hpp"
#include "cluster/types/scaling.hpp"

namespace troupe::actors {

/// What outlives a node's scaler, by endpoint: in memory, and in a folder with one file for each.
/// Any thread may call it.
class scaling_archive {
public:
  /// Reads the files of all endpoints, or only that of `sole_endpoint`, for a folder that other
  /// processes share. One that cannot be read costs a warning.
  explicit scaling_archive(std::optional<std::filesystem::path> folder = std::nullopt,
                           const std::optional<std::string>& sole_endpoint = std::nullopt);
  scaling_archive(const scaling_archive&) = delete;
  scaling_archive& operator=(const scaling_archive&) = delete;
  ~scaling_archive();

  [[nodiscard]] std::map<std::string, cluster::scaling_memory> read() const;

  /// Returns before the disk is written.
  void keep_only(std::map<std::string, cluster::scaling_memory> memories);

private:
  void write_latest();

  std::optional<std::filesystem::path> folder_;
  mutable std::mutex mutex_;
  std::map<std::string, cluster::scaling_memory> memories_;
  bool has_news_ = false;
  /// The endpoints that have a file of ours.
  std::set<std::string> filed_;
  std::unique_ptr<work_queue> writer_;
};

} // namespace troupe::actors
