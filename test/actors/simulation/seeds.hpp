#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <spdlog/spdlog.h>

namespace troupe::test::simulation {

/// By kind of event, of fault, and of a request's end.
using run_counts = std::map<std::string, std::uint64_t>;

struct run_report {
  /// Faults, requests and the nodes' events, each with its virtual time.
  std::vector<std::string> transcript;
  std::vector<std::string> violations;
  run_counts counts;
};

struct seed_range {
  std::uint64_t first = 0;
  std::uint64_t last = 0;

  [[nodiscard]] std::uint64_t size() const { return last - first + 1; }
};

/// Silences the log while it lives. The nodes' events are in the transcript, with virtual times.
class quiet_log {
public:
  quiet_log() { spdlog::set_level(spdlog::level::off); }
  quiet_log(const quiet_log&) = delete;
  quiet_log& operator=(const quiet_log&) = delete;
  ~quiet_log() { spdlog::set_level(level_); }

private:
  spdlog::level::level_enum level_ = spdlog::get_level();
};

/// From 1 to `usual`, unless `TROUPE_SEEDS` is one seed, such as `17`, or a range, such as `1-500`.
seed_range wanted_seeds(std::uint64_t usual);

/// Fails the test for each run with a violation, and adds up the counts. Prints the transcript of a
/// seed that runs alone.
run_counts check_seeds(seed_range seeds, const std::function<run_report(std::uint64_t)>& run);

void print_counts(const run_counts& counts);

} // namespace troupe::test::simulation
