#include "test/actors/simulation/timeline.hpp"

#include <utility>

#include <fmt/core.h>

namespace troupe::test::simulation {

time_point timeline::next_due() const {
  return agenda_.empty() ? time_point::max() : agenda_.begin()->first;
}

void timeline::advance_to(time_point when) {
  now_ = when;
  while (next_due() <= now_) {
    agenda_.extract(agenda_.begin()).mapped()();
  }
}

void timeline::after(duration pause, std::function<void()> action) {
  agenda_.emplace(now_ + pause, std::move(action));
}

duration timeline::between(duration least, duration most) {
  return least + duration(draw() % static_cast<std::uint64_t>((most - least).count() + 1));
}

void timeline::note(const std::string& words) {
  transcript.push_back(
      fmt::format("{:9.4f} {}", std::chrono::duration<double>(now_ - start).count(), words));
}

void timeline::violation(const std::string& words) {
  note("VIOLATION: " + words);
  violations.push_back(transcript.back());
}

} // namespace troupe::test::simulation
