#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/endpoint_settings.hpp"
#include "tools/sim/policies/catalog.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools::sim {

struct route_options {
  std::filesystem::path trace_file;
  /// Of lengths only.
  trace_scaling scaling;
  /// Absent for the whole trace.
  std::optional<std::uint32_t> requests;
  bool spreads_arrivals = false;

  named_policy router = policies.front();
  std::uint32_t replicas = 1;
  std::uint32_t ingresses = 1;
  std::optional<std::filesystem::path> calibration_file;
  config::target_settings targets;

  /// With neither of these two, it searches for the goodput.
  std::optional<double> requests_per_second;
  std::optional<double> time_scale;
  /// Absent: derived from the targets.
  std::optional<seconds> hold;

  std::uint32_t seed = 0;
  bool json = false;
  bool quiet = false;
};

/// Absent if the arguments asked for help, which has then been printed. Throws `usage_error`.
std::optional<route_options> parse_route_options(const std::vector<std::string>& arguments);

} // namespace troupe::tools::sim
