#include "cluster/health/slow_judge.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

bool is_measured(const replica_view& replica) {
  return replica.state == replica_state::ready && replica.facts && replica.health.speed;
}

/// The lower of two in the middle. Absent without a sibling, or before the replica is measured.
std::optional<double> sibling_speed(const replica_view& replica,
                                    std::span<const replica_view> replicas) {
  if (!is_measured(replica)) {
    return std::nullopt;
  }
  std::vector<double> speeds;
  for (const replica_view& other : replicas) {
    if (&other != &replica && is_measured(other) && other.id.endpoint == replica.id.endpoint &&
        other.revision == replica.revision && other.role == replica.role &&
        other.facts->threads == replica.facts->threads &&
        other.facts->numerics_id == replica.facts->numerics_id) {
      speeds.push_back(*other.health.speed);
    }
  }
  std::ranges::sort(speeds);
  return speeds.empty() ? std::nullopt : std::optional(speeds[(speeds.size() - 1) / 2]);
}

} // namespace

std::vector<slow_verdict> slow_judge::examine(std::span<const replica_view> replicas,
                                              const std::string& node, time_point now) {
  // Views come each second, unless the node itself has paused.
  const duration passed =
      std::min<duration>(now - std::exchange(last_examined_, now), std::chrono::seconds(2));
  std::map<replica_id, record> earlier = std::exchange(records_, {});
  std::vector<slow_verdict> verdicts;
  for (const replica_view& replica : replicas) {
    if (replica.node != node) {
      continue;
    }
    record& history = records_[replica.id] = earlier[replica.id];
    if (history.revision != replica.revision || history.sound_for >= probation) {
      history = {.revision = replica.revision};
    }
    const std::optional<double> usual = sibling_speed(replica, replicas);
    if (!usual || *replica.health.speed >= std::min(*usual / slowdown, harmless_speed)) {
      history.slow_for = {};
      history.sound_for += usual ? passed : duration::zero();
      continue;
    }
    history.sound_for = {};
    history.slow_for += replica.load.running > 0 ? passed : duration::zero();
    if (history.slow_for >= patience && !history.is_chronic) {
      history.is_chronic = history.is_on_probation;
      verdicts.push_back(
          {replica.id,
           fmt::format("its speed was {:.1f} for {} s against its siblings' {:.1f}, and the limit "
                       "is {} times slower",
                       *replica.health.speed, patience.count(), *usual, slowdown),
           history.is_chronic});
    }
  }
  return verdicts;
}

void slow_judge::drained(const replica_id& replica) {
  record& history = records_[replica];
  history = {.revision = history.revision, .is_on_probation = true};
}

} // namespace troupe::cluster
