#include "cluster/placement/endpoint_plan.hpp"

#include <algorithm>
#include <list>

namespace troupe::cluster {
namespace {

class endpoint_planner {
public:
  endpoint_planner(endpoint_round::situation facts, const endpoint_record& endpoint,
                   placement& placed, plan_outcome& outcome)
      : facts_(facts), endpoint_(endpoint), placed_(placed), outcome_(outcome) {
    if (endpoint.rollout && endpoint.previous) {
      rollout_ = *endpoint.rollout;
      previous_ = endpoint_record{
          .settings = config::with_live_keys(endpoint.previous->settings, endpoint.settings),
          .revision = endpoint.previous->revision};
    }
  }

  room_needs plan() {
    const endpoint_round& decoders = grow(endpoint_, replica_group::decoders);
    const endpoint_round& prefillers = grow(endpoint_, replica_group::prefillers);
    if (previous_) {
      grow(*previous_,
           {replica_group::decoders, kept_count(*previous_, replica_group::decoders, decoders)});
      grow(*previous_, {replica_group::prefillers,
                        kept_count(*previous_, replica_group::prefillers, prefillers)});
    }
    // One that was to move and has nowhere to go stays, and the planner gives that plan up.
    const bool lacks_room = decoders.lacks_room() || prefillers.lacks_room();
    if (!lacks_room || !placed_.has_mover_of(endpoint_.settings.name)) {
      std::ranges::for_each(rounds_, &endpoint_round::shrink);
    }
    return {lacks_room, decoders.lacks_room() && !decoders.has_outdated() && !previous_};
  }

  void add_spares(std::uint32_t count) {
    grow(endpoint_,
         {replica_group::decoders, full_count(endpoint_, replica_group::decoders) + count});
  }

private:
  [[nodiscard]] std::uint32_t full_count(const endpoint_record& revision,
                                         replica_group group) const {
    return wanted_replicas(revision, group, facts_.advice, facts_.desired, facts_.view);
  }

  const endpoint_round& grow(const endpoint_record& revision, replica_group group) {
    const std::uint32_t all = full_count(revision, group);
    const bool has_share = previous_ && (all > 0 || group == replica_group::decoders);
    return grow(revision, {group, has_share ? replicas_for_share(all, rollout_.goal) : all});
  }

  const endpoint_round& grow(const endpoint_record& revision, round_goal goal) {
    if (previous_) {
      goal.previous_revision = previous_->revision;
    }
    endpoint_round& round =
        rounds_.emplace_back(facts_, revision, goal, used_indices_, placed_, outcome_);
    round.grow();
    return round;
  }

  [[nodiscard]] std::size_t placed_count(const endpoint_record& revision,
                                         replica_group group) const {
    std::size_t count = 0;
    for (const auto& [node, assignments] : placed_.assignments) {
      count +=
          static_cast<std::size_t>(std::ranges::count_if(assignments, [&](const assignment& each) {
            return each.replica.endpoint == revision.settings.name &&
                   each.revision == revision.revision && !each.replica.is_follower() &&
                   (each.role == replica_role::prefill) == (group == replica_group::prefillers);
          }));
    }
    return count;
  }

  /// Of the previous revision, beside `fresh`.
  [[nodiscard]] std::size_t kept_count(const endpoint_record& previous, replica_group group,
                                       const endpoint_round& fresh) const {
    // A fixed split needs a replica of each revision, even without requests or room.
    const bool is_split =
        endpoint_.settings.scaling.traffic.value_or(100) < 100 && group == replica_group::decoders;
    const std::uint32_t least = is_split ? 1 : 0;
    const std::uint32_t all = std::max(full_count(previous, group), least);
    const std::size_t placed = placed_count(previous, group);
    // The last is restarted if it crashes, for the sake of the streams that only it can continue.
    if (rollout_.percent == 100) {
      return std::min<std::size_t>(placed, group == replica_group::decoders ? 1 : 0);
    }
    if (rollout_.makes_room) {
      const bool is_needless = placed + replicas_for_share(all, rollout_.goal) > all;
      const bool gives_way =
          fresh.lacks_room() && fresh.is_all_ready() && (is_needless || fresh.placed_count() == 0);
      return std::min<std::size_t>(placed - (gives_way && placed > least ? 1 : 0), all);
    }
    const bool is_held = endpoint_.settings.scaling.traffic == rollout_.percent;
    return is_held && all > 0 ? replicas_for_share(all, 100 - rollout_.percent) : all;
  }

  endpoint_round::situation facts_;
  const endpoint_record& endpoint_;
  placement& placed_;
  plan_outcome& outcome_;
  /// Present during a rollout.
  std::optional<endpoint_record> previous_;
  rollout_record rollout_;
  std::set<std::uint32_t> used_indices_;
  std::list<endpoint_round> rounds_;
};

} // namespace

room_needs plan_endpoint(endpoint_round::situation facts, const endpoint_record& endpoint,
                         placement& placed, plan_outcome& outcome) {
  return endpoint_planner(facts, endpoint, placed, outcome).plan();
}

void plan_spares(endpoint_round::situation facts, const endpoint_record& endpoint,
                 std::uint32_t count, placement& placed) {
  plan_outcome unheard;
  endpoint_planner(facts, endpoint, placed, unheard).add_spares(count);
}

} // namespace troupe::cluster
