#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/desired_state.hpp"
#include "cluster/types/request_story.hpp"
#include "transport/request_log/log_folder.hpp"
#include "transport/telemetry/batch_queue.hpp"
#include "transport/telemetry/export_metrics.hpp"

namespace troupe::transport {

/// One ingress's request logs, with a folder for each endpoint. Any thread may call it, and no call
/// waits for the disk: what finds no room is dropped and counted.
class request_log {
public:
  request_log(std::filesystem::path folder, std::string node, telemetry::export_metrics& metrics)
      : folder_(std::move(folder)), node_(std::move(node)), metrics_(metrics) {}

  void follow(const cluster::desired_state& state);

  /// The share of requests that an endpoint logs, and the highest of all endpoints.
  [[nodiscard]] double sample_of(const std::string& endpoint) const;
  [[nodiscard]] double highest_sample() const { return highest_sample_; }

  /// `story` has contents, and is of an endpoint that has had a log.
  void add(cluster::request_story story);

private:
  using settings_table = std::map<std::string, config::request_log_settings>;

  struct endpoint_files {
    log_folder folder;
    config::request_log_settings limits;
    log_folder::time_point swept_at;
    std::string lines;
    std::size_t records = 0;
    bool is_failing = false;
  };

  void write(const std::vector<cluster::request_story>& stories);
  void flush(const std::string& endpoint, endpoint_files& files);

  std::filesystem::path folder_;
  std::string node_;
  telemetry::export_metrics& metrics_;
  mutable std::mutex mutex_;
  settings_table settings_;
  std::atomic<double> highest_sample_ = 0;
  /// Only the queue's thread uses it.
  std::map<std::string, endpoint_files> files_;
  /// From the first log on.
  std::optional<telemetry::batch_queue<cluster::request_story>> queue_;
};

} // namespace troupe::transport
