#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/routing/prefix_homes.hpp"
#include "cluster/routing/replica_offer.hpp"
#include "cluster/sharding/shard_map.hpp"

namespace troupe::cluster {

/// A replica that is ready or draining, on a live node.
struct sighted_replica {
  const replica_view* replica = nullptr;
  const node_view* node = nullptr;
};

/// Where a router stands in its cluster.
struct router_place {
  std::string region;
  /// Its position among the live ingresses, and their number.
  std::uint32_t ingress = 0;
  std::uint32_t ingresses = 1;
};

struct replica_choice {
  /// The chosen one first, then the best few of the others.
  std::vector<replica_offer> offers;
  std::vector<possible_sender> senders;
  /// The size of the tenant's subset.
  std::uint32_t subset = 0;
  bool is_abroad = false;

  [[nodiscard]] const replica_offer& best() const { return offers.front(); }
};

/// One endpoint's replicas as one router knows them, and its choice among them. It prefers, in this
/// order, a replica that:
///
///  1. has not lately lost an attempt, though one new request at a time may try such a replica, and
///     has not just failed this job;
///  2. is not a prefill replica;
///  3. has the attempt's precopy, even if it has begun to drain since;
///  4. is not on a draining node;
///  5. has the numerics id that the attempt asks for;
///  6. runs suspects if the attempt is one, and none if it is not, so that they hold up only one;
///  7. is in the tenant's subset of this region, or of another once that is full;
///  8. would give the first token in time;
///  9. has the lowest score;
/// 10. has waited longest.
///
/// Of a large subset it weighs only the key's owners, the prompt's last homes and a few at random.
class fleet {
public:
  explicit fleet(std::string endpoint) : endpoint_(std::move(endpoint)) {}

  /// Closes those that are not among them, and forgets the closed ones that have nothing left.
  void follow(std::span<const sighted_replica> replicas, const endpoint_terms& terms,
              const router_place& place, time_point now);
  void adopt(shard_plan plan);
  void take_loads(time_point now, std::vector<shard_load>& loads);

  /// Absent if no replica can run it. `waiting_units` is as for `shard_map::find`.
  [[nodiscard]] std::optional<replica_choice> choose(const offer_terms& terms,
                                                     double waiting_units);
  /// What a replica offers as things stand, counting on no prompt in its line.
  [[nodiscard]] replica_choice reweigh(const offer_terms& terms, route_target& target,
                                       bool owns_key,
                                       std::span<const std::uint32_t> sender_serials);
  /// Whether `other` is as fit for the request as `target`, and in its subset. Then whether it owns
  /// the key.
  [[nodiscard]] std::optional<bool> may_replace(const offer_terms& terms, const route_target& other,
                                                const route_target& target, double waiting_units);

  /// Counts the request towards its key's load, and remembers where its prompt goes.
  void note(const route_request& request, const route_target& target, double units, bool is_served,
            time_point now);

  /// Whether `target` can take over a stream on `from`, with its blocks.
  [[nodiscard]] static bool can_succeed(const route_target& target, const route_target& from);

  /// The request's own, but for a stream that has to leave its revision, and can go on in one that
  /// computes the very same.
  [[nodiscard]] std::uint64_t revision_for(const route_wishes& wishes) const;

  /// Whether a replica of another revision than the request's is ready.
  [[nodiscard]] bool has_other_revision(const route_wishes& wishes) const;

  [[nodiscard]] std::map<replica_location, route_target>& targets() { return targets_; }
  [[nodiscard]] const std::map<replica_location, route_target>& targets() const { return targets_; }
  /// Null once it is forgotten.
  [[nodiscard]] route_target* find(std::uint32_t serial) const;

private:
  struct region {
    shard_map shards;
    /// In the order of the map's sites.
    std::vector<route_target*> sites;
  };

  struct candidate {
    route_target* target = nullptr;
    bool owns_key = false;
    bool is_outside = false;
  };

  [[nodiscard]] std::optional<replica_choice> choose_in(region& area, const offer_terms& terms,
                                                        double waiting_units);
  [[nodiscard]] std::optional<replica_choice> choose_anywhere(const offer_terms& terms,
                                                              double waiting_units);
  [[nodiscard]] std::vector<candidate> candidates_in(const region& area, const shard_reach& reach,
                                                     const route_request& request);
  [[nodiscard]] replica_choice weigh(const offer_terms& terms,
                                     std::span<const candidate> candidates);
  void add_prefills(const offer_terms& terms, std::vector<possible_sender>& senders);

  std::string endpoint_;
  router_place place_;
  std::map<replica_location, route_target> targets_;
  std::unordered_map<std::uint32_t, route_target*> by_serial_;
  std::uint32_t serials_ = 0;
  std::map<std::string, region> regions_;
  std::vector<route_target*> prefills_;
  /// Of the latest revisions, with or without replicas: the `computation_id`s that they have had.
  std::map<std::uint64_t, std::set<std::string>> computations_;
  prefix_homes homes_;
  /// Seeded by the router's place, so that routers sample apart.
  std::minstd_rand random_;
};

} // namespace troupe::cluster
