#include "engine/device/step_clock.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>

namespace troupe::engine {
namespace {

std::chrono::nanoseconds read_cpu_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

long count_sleeps() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

std::uint64_t whole_microseconds(std::chrono::nanoseconds time) {
  return static_cast<std::uint64_t>(std::chrono::ceil<std::chrono::microseconds>(time).count());
}

} // namespace

step_clock::step_clock()
    : start_(std::chrono::steady_clock::now()),
      thread_cpu_(read_cpu_clock(CLOCK_THREAD_CPUTIME_ID)),
      process_cpu_(read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID)),
      sleeps_(count_sleeps()) {}

step_timing step_clock::read(const step_size& size, std::uint32_t threads) const {
  const std::chrono::nanoseconds wall = std::chrono::steady_clock::now() - start_;
  const std::chrono::nanoseconds cpu =
      std::max(read_cpu_clock(CLOCK_THREAD_CPUTIME_ID) - thread_cpu_,
               (read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID) - process_cpu_) / std::max(threads, 1U));
  // A step that has slept, as for a device, took time that no CPU clock shows.
  const bool has_slept = count_sleeps() != sleeps_;
  return {.size = size,
          .microseconds = whole_microseconds(wall),
          .waiting_microseconds = has_slept ? 0 : whole_microseconds(wall - std::min(wall, cpu))};
}

// A thread that keeps its core does the work of one that has lost its own, so only their mean
// leaves out all the time that other programs took.
double step_clock::own_seconds(std::uint32_t threads) const {
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start_;
  const std::chrono::duration<double> cpu =
      (read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID) - process_cpu_) / std::max(threads, 1U);
  return (count_sleeps() != sleeps_ ? wall : std::min(wall, cpu)).count();
}

} // namespace troupe::engine
