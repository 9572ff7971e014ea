#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "engine/calibration/benchmark_plan.hpp"
#include "engine/types/replica.hpp"

namespace troupe::engine {

/// What is being calibrated, beyond its `replica_facts`, and where the result is kept.
struct calibration_site {
  /// For a person.
  std::string model;
  /// Such as the CPU's model.
  std::string hardware;
  /// Absent: nowhere.
  std::optional<std::filesystem::path> folder;
};

/// The JSON file with the benchmark's result for one model on one kind of hardware.
class cost_file {
public:
  cost_file(calibration_site site, replica_facts facts, const benchmark_room& room);

  /// Absent if the file is missing, damaged or about something else.
  [[nodiscard]] std::optional<step_costs> read() const;

  /// Replaces the file as a whole, or warns that it cannot.
  void write(const step_costs& costs) const;

private:
  calibration_site site_;
  replica_facts facts_;
  std::uint32_t step_tokens_;
  /// All that the result depends on.
  std::string subject_;
  std::optional<std::filesystem::path> path_;
};

} // namespace troupe::engine
