#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/bench/options.hpp"
#include "tools/bench/reply_reader.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools {

struct request_outcome {
  /// In the workload.
  std::size_t index = 0;
  /// Since the run began.
  seconds sent{};
  seconds ended{};
  reply answer;
};

struct run_progress {
  seconds elapsed{};
  std::size_t running = 0;
  std::size_t ended = 0;
  std::size_t failed = 0;
  std::size_t text_events = 0;
};

struct run_plan {
  const trace& workload;
  /// Absent to send each request at its arrival, however many are running.
  std::optional<std::uint32_t> concurrency;
  std::function<std::string(std::size_t index)> body_of;
  /// Called a few times a second. Returning false ends the run and drops what is running.
  std::function<bool(const run_progress&)> on_progress;
};

/// Sends the workload from the calling thread, and returns the outcomes as they ended.
std::vector<request_outcome> drive_load(const target_options& target, const run_plan& plan);

} // namespace troupe::tools
