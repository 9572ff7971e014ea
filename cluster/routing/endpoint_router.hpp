#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cluster/cost/fading_sum.hpp"
#include "cluster/fairness/overload_guard.hpp"
#include "cluster/fairness/safety_margin.hpp"
#include "cluster/routing/demand_meter.hpp"
#include "cluster/routing/fleet.hpp"

namespace troupe::cluster {

struct router_limits {
  /// Of one tenant's new requests: those that may wait while no replica is ready, and for one that
  /// is.
  std::size_t queue_length = 1024;
  std::size_t line_length = 4096;
  /// How long each may wait while no replica is ready, or expect to as part of a crowd.
  std::chrono::seconds patience{60};
};

/// What the view says of an endpoint's replicas that are not ready.
struct endpoint_prospects {
  /// The revisions that have replicas, or may get some.
  std::set<std::uint64_t> revisions;
  /// One is on its first start, which requests wait out however long the model takes to load.
  bool is_waking = false;
};

/// All of one router's attempts for one endpoint.
///
/// A new request is given to a replica as it arrives, or is refused then if it would be late on
/// all. It waits in that replica's line, here, until the replica can begin it. Meanwhile others may
/// overtake it, and a replica with nothing to do may take it over. Resumed attempts, moves and
/// suspects wait in no line.
///
/// Each call appends to `effects`.
class endpoint_router {
public:
  endpoint_router(std::string endpoint, router_limits limits, route_effects& effects)
      : endpoint_(std::move(endpoint)), limits_(limits), effects_(effects), fleet_(endpoint_) {}

  void follow(std::span<const sighted_replica> replicas, const endpoint_terms& terms,
              const router_place& place, bool is_shared, time_point now);
  void expect(endpoint_prospects prospects) { prospects_ = std::move(prospects); }
  void route(route_request request, time_point now);
  /// All are its own.
  void progress(std::span<const attempt_progress> news, time_point now);
  void finish(attempt_id attempt, time_point now);
  void cancel(attempt_id attempt, time_point now);
  /// Fails a placed attempt, and returns where it was. Follow a run of these with `shun`.
  replica_location lose(attempt_id attempt, dispatch_failure reason, const std::string& detail,
                        time_point now);
  /// Avoids that replica for a while, or all on its node.
  void shun(const replica_location& failed, loss_kind kind, time_point now);
  /// Fails every placed attempt, and places none until the next view.
  void lose_all(const std::string& detail, time_point now);
  void expire(time_point now);
  /// Brings the demand in `use` up to date.
  void measure(time_point now);

  [[nodiscard]] std::optional<time_point> next_deadline() const;
  [[nodiscard]] bool is_placed(attempt_id attempt) const;
  [[nodiscard]] bool is_unused() const { return jobs_.empty() && fleet_.targets().empty(); }
  [[nodiscard]] fleet& replicas() { return fleet_; }
  [[nodiscard]] bool has_waiting() const { return !lines_.empty() || !homeless_.empty(); }
  [[nodiscard]] endpoint_use use(time_point now) const;

private:
  enum class stage : std::uint8_t { homeless, lined_up, placed };

  struct job {
    route_request request;
    line_ticket ticket;
    time_point arrived_at;
    stage at = stage::homeless;
    /// Null while it is homeless.
    route_target* target = nullptr;
    bool owns_key = false;
    /// Until its first token, whose time then moves the margin.
    bool is_marginal = false;
    /// The serials of the replicas that might send it blocks.
    std::vector<std::uint32_t> senders;
    /// While it is homeless, when it fails. In a line, when it can no longer be in time.
    time_point deadline;
    route_decision decision;
    std::uint64_t expected_cached_tokens = 0;
    /// For all its sequences.
    std::uint64_t output = 0;
    /// What its account has been charged, and what it has used, in model units.
    double charged = 0;
    double used = 0;
    /// Of the latest move.
    std::optional<time_point> suggested_at;

    /// Resumed ones first, then guaranteed ones, then in order of arrival.
    [[nodiscard]] std::tuple<bool, bool, std::uint64_t> homeless_turn() const {
      return {!request.wishes.is_resumed, ticket.account.is_best_effort, ticket.arrival};
    }
  };

  [[nodiscard]] offer_terms terms_for(const job& entry, time_point now) const;
  [[nodiscard]] double pace(time_point now) const;
  [[nodiscard]] double waiting_units(const job& entry) const;

  /// Returns false if there is no replica for it. With `is_new` it may be refused.
  bool assign(job& entry, bool is_new, time_point now);
  /// Returns false if it has no other revision to go to.
  bool switch_revision(job& entry, time_point now);
  void make_homeless(job& entry, time_point now);
  void leave_homeless(const job& entry);
  void rehome(time_point now);
  void line_up(job& entry, const replica_offer& offer);
  void leave_line(job& entry);
  void place(job& entry, const replica_choice& choice, time_point now);
  void refuse(job& entry, const replica_offer& offer, const std::string& reason, time_point now);
  void fail(job& entry, fail_attempt failure, time_point now);
  /// The one way out. Returns its replica, if it had one.
  route_target* remove(job& entry, time_point now);

  /// Sends the replica all that it can begin.
  void feed(route_target& target, time_point now);
  void feed_from_line(route_target& target, time_point now);
  void take_over(route_target& target, time_point now);
  bool try_take_over(route_target& target, job& entry, time_point now);
  bool refuse_if_overdue(job& entry, time_point now);
  void dissolve_closed_lines(time_point now);
  void charge(job& entry, double units);
  void suggest_moves(time_point now);
  /// Call it before anything changes.
  void count_until(time_point now) { demand_.advance(placed_, lines_.size(), now); }
  void wake(time_point when, std::uint32_t serial);

  std::string endpoint_;
  router_limits limits_;
  route_effects& effects_;
  endpoint_terms terms_;
  bool is_shared_ = false;
  fleet fleet_;
  std::map<attempt_id, job> jobs_;
  std::uint64_t arrivals_ = 0;
  std::uint64_t turns_ = 0;
  std::size_t placed_ = 0;
  endpoint_prospects prospects_;
  demand_meter demand_;

  std::map<std::tuple<bool, bool, std::uint64_t>, attempt_id> homeless_;
  std::map<share_account, std::size_t> homeless_counts_;
  /// The serials of the replicas with a line, and the one whose line was last looked into.
  std::set<std::uint32_t> lines_;
  std::uint32_t last_looked_ = 0;
  std::map<std::string, double> waiting_units_;
  fair_shares shares_;
  overload_guard guard_;
  safety_margin first_token_margin_;
  /// When to feed which replica, or with 0 to look after the homeless.
  std::set<std::pair<time_point, std::uint32_t>> alarms_;

  static constexpr double memory_seconds = 15;
  /// While lines waited: the time that passed, and the predicted time of what was sent.
  fading_sum line_seconds_{memory_seconds};
  fading_sum sent_seconds_{memory_seconds};
  /// Of prompts sent to their keys' owners: tokens not known to be cached, and those that were.
  fading_sum unknown_tokens_{4 * memory_seconds};
  fading_sum surprising_tokens_{4 * memory_seconds};
  fading_sum prefill_units_{memory_seconds};
  fading_sum decode_units_{memory_seconds};
};

} // namespace troupe::cluster
