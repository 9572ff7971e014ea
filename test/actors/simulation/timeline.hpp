#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "cluster/types/time.hpp"

namespace troupe::test::simulation {

using namespace std::chrono_literals;
using cluster::duration;
using cluster::time_point;

/// What all parts of one run share: its clock, its only source of chance, and its record.
class timeline {
public:
  explicit timeline(std::uint64_t seed) : random_(seed) {}

  [[nodiscard]] time_point now() const { return now_; }
  [[nodiscard]] time_point next_due() const;
  /// Runs the actions that are due by then.
  void advance_to(time_point when);
  void after(duration pause, std::function<void()> action);

  // The standard distributions differ between libraries, and a seed must mean the same everywhere.
  std::uint64_t draw() { return random_(); }
  std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(draw() % limit); }
  bool one_in(std::size_t cases) { return below(cases) == 0; }
  duration between(duration least, duration most);

  template <class List>
  auto& pick(List& list) {
    return list[below(list.size())];
  }

  void note(const std::string& words);
  /// A promise has been broken.
  void violation(const std::string& words);
  /// For showing that the runs reach what they are meant to test.
  void count(const std::string& what) { ++counts[what]; }

  std::vector<std::string> transcript;
  std::vector<std::string> violations;
  std::map<std::string, std::uint64_t> counts;

private:
  static constexpr time_point start{1h};

  std::mt19937_64 random_;
  time_point now_ = start;
  std::multimap<time_point, std::function<void()>> agenda_;
};

} // namespace troupe::test::simulation
