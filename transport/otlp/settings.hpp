#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace troupe::transport::otlp {

/// Where one of the three signals goes.
struct destination {
  std::string url;
  /// Each is "Name: value", and may be a secret.
  std::vector<std::string> headers;
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
};

struct sampling_settings {
  /// A caller's `traceparent` decides, if there is one.
  bool follows_parent = true;
  /// The share of the other requests. Absent: as many as a fixed rate allows.
  std::optional<double> ratio;
};

struct settings {
  std::optional<destination> traces;
  std::optional<destination> metrics;
  std::optional<destination> logs;
  std::map<std::string, std::string> resource;
  sampling_settings sampling;
  std::chrono::milliseconds metrics_interval = std::chrono::minutes(1);
  /// One line for each variable that was passed over. None quotes a URL or a header.
  std::vector<std::string> warnings;
};

/// From OpenTelemetry's standard variables, which `variable` looks up as `getenv` does. They may be
/// meant for all programs of a machine, so a wrong one is no reason not to serve.
settings read_settings(const std::function<const char*(const char*)>& variable);

} // namespace troupe::transport::otlp
