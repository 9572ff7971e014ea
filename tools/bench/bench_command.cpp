#include "tools/bench/bench_command.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <stdexcept>

#include "tools/bench/load_driver.hpp"
#include "tools/bench/options.hpp"
#include "tools/bench/prompts.hpp"
#include "tools/bench/report.hpp"
#include "tools/bench/summary.hpp"
#include "tools/bench/workload.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::tools {
namespace {

constexpr int exit_done = 0;
constexpr int exit_failed = 1;
constexpr int exit_wrong_usage = 2;

/// Beyond every seed that a user can give, so that no run finds a warm-up's prompts cached.
constexpr std::uint64_t warm_up_seed_offset = 1ULL << 32U;

volatile std::sig_atomic_t is_interrupted = 0;

/// Ctrl-C ends the run early but still gives a report.
void catch_signals() {
  for (const int signal : {SIGINT, SIGTERM}) {
    static_cast<void>(std::signal(signal, [](int) { is_interrupted = 1; }));
  }
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
}

/// Each stream takes a socket, and the usual soft limit is 1024.
void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

run_summary run_phase(std::string_view name, const bench_options& options, const trace& workload,
                      std::uint64_t seed) {
  transport::status_line status;
  const auto body_of = [&](std::size_t index) {
    return request_body(options.request, workload, index, seed);
  };
  const auto on_progress = [&](const run_progress& now) {
    if (!options.quiet) {
      status.update(
          fmt::format("{} {:.0f} s: {}/{} done, {} failed, {} running, about {:.0f} tokens/s out",
                      name, now.elapsed.count(), now.ended, workload.requests.size(), now.failed,
                      now.running, static_cast<double>(now.text_events) / now.elapsed.count()));
    }
    return is_interrupted == 0;
  };
  const run_plan plan{workload, options.workload.concurrency, body_of, on_progress};
  return summarize(plan, drive_load(options.target, plan));
}

void warm_up(const bench_options& options, const trace& workload) {
  const trace requests = plan_warm_up(workload, options.warm_up_requests);
  const run_summary summary =
      run_phase("warming up", options, requests, options.seed + warm_up_seed_offset);
  if (is_interrupted != 0) {
    throw std::runtime_error("interrupted while warming up");
  }
  if (summary.succeeded == 0 && summary.failed > 0) {
    throw std::runtime_error(fmt::format("the warm-up request to {} failed: {}", options.target.url,
                                         summary.failures.front().example));
  }
}

int measure(const bench_options& options) {
  const trace workload = plan_workload(options.workload, options.seed);
  // Refuses a wrong --extra-body before anything is sent, and in a dry run too.
  request_body(options.request, workload, 0, options.seed);
  if (options.dry_run) {
    fmt::print("{}", format_workload(options, workload));
    return exit_done;
  }
  catch_signals();
  raise_open_file_limit();
  warm_up(options, workload);
  const run_summary summary = run_phase("measuring", options, workload, options.seed);
  fmt::print("{}", format_report(options, workload, summary));
  return summary.succeeded == workload.requests.size() ? exit_done : exit_failed;
}

int fail(const std::exception& error, int exit_code) {
  fmt::print(stderr, "troupe bench: {}\n", transport::printable(error.what(), 1000));
  return exit_code;
}

} // namespace

int run_bench(const std::vector<std::string>& arguments) {
  try {
    const auto options = parse_bench_options(arguments);
    return options ? measure(*options) : exit_done;
  } catch (const usage_error& error) {
    return fail(error, exit_wrong_usage);
  } catch (const trace_error& error) {
    return fail(error, exit_wrong_usage);
  } catch (const std::runtime_error& error) {
    return fail(error, exit_failed);
  }
}

} // namespace troupe::tools
