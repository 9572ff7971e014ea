#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include "cluster/types/time.hpp"
#include "transport/curl/transfer.hpp"
#include "transport/otlp/settings.hpp"
#include "transport/telemetry/export_metrics.hpp"

namespace troupe::transport::otlp {

/// Posts one signal's requests in order, and keeps a bounded backlog of them while the receiver is
/// away. One thread uses it, but any may call `finish_by`.
class collector {
public:
  collector(std::string signal, const destination& where, telemetry::export_metrics& metrics);

  void add(std::string body, std::size_t items);
  /// Posts the backlog until that fails, unless it is pausing after a failure.
  void flush();
  /// There is no more pausing, and no request outlasts `deadline` by more than a second.
  void finish_by(cluster::time_point deadline) { deadline_ = deadline; }

private:
  struct export_request {
    std::string body;
    std::size_t items = 0;
  };

  struct failure {
    std::string reason;
    bool may_pass = true;
  };

  std::optional<failure> post(const std::string& body);
  void retire_oldest(bool was_sent);

  std::string signal_;
  telemetry::export_metrics& metrics_;
  transfer transfer_;
  std::deque<export_request> backlog_;
  std::size_t backlog_bytes_ = 0;
  /// 0 unless the last request has failed.
  std::chrono::seconds pause_{};
  cluster::time_point next_try_;
  std::atomic<cluster::time_point> deadline_ = cluster::time_point::max();
};

} // namespace troupe::transport::otlp
