#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/sim/route/goodput.hpp"
#include "tools/sim/route/options.hpp"

namespace troupe::tools::sim {

struct route_findings {
  /// Absent if it was not searched for.
  std::optional<double> goodput_rps;
  trial shown;
  /// Reasons to doubt the figures.
  std::vector<std::string> warnings;
};

/// For a person or as JSON, as the options say.
std::string format_report(const route_options& options, const fleet_settings& fleet,
                          const route_findings& findings);

} // namespace troupe::tools::sim
