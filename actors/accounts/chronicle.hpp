#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "transport/http/message.hpp"
#include "transport/otlp/exporter.hpp"
#include "transport/otlp/sampler.hpp"
#include "transport/request_log/request_log.hpp"

namespace troupe::actors {

struct chronicle_settings {
  std::string node;
  transport::otlp::settings otlp;
  /// Holds a folder for each request log.
  std::filesystem::path log_folder;
};

/// Picks the requests whose stories are told, and passes each finished one to a collector, to a
/// request log or to both. Any thread may call it, and no call waits.
class chronicle {
public:
  chronicle(const chronicle_settings& settings, transport::telemetry::node_metrics& metrics);

  /// Absent if nobody would read it. It has contents if some endpoint may log it.
  std::optional<cluster::request_story> begin(const transport::http::request& request,
                                              std::uint64_t random);
  /// For an errand of the request with that span. Absent unless that is traced.
  static std::optional<cluster::request_story> begin_below(const cluster::trace_context& parent,
                                                           std::uint64_t random);
  /// Whether a story that has begun with contents is to keep them.
  [[nodiscard]] bool logs(const cluster::request_story& story, const std::string& endpoint) const;
  void finish(cluster::request_story story);

  [[nodiscard]] transport::otlp::exporter& exporter() { return exporter_; }
  [[nodiscard]] transport::request_log& log() { return log_; }

private:
  transport::otlp::sampler sampler_;
  transport::otlp::exporter exporter_;
  transport::request_log log_;
};

} // namespace troupe::actors
