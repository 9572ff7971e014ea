#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// Ingresses report to each other at least this often.
inline constexpr std::chrono::milliseconds lease_report_interval{250};
/// For this long the share of an ingress that has gone silent is kept for it.
inline constexpr std::chrono::seconds lease_term{10};

enum class peer_standing : std::uint8_t {
  in_touch,
  /// It may be spending, so a share is kept for it.
  silent,
  /// It is taken to spend nothing.
  written_off,
};

/// One ingress's copy of a leaky bucket that all ingresses share. It holds a minute's worth.
///
/// Its content is the sum of what each ingress has put in, and each part leaks in proportion to its
/// size. So a report of one number tells all about an ingress, however many were lost before it.
///
/// An ingress's lease is an equal part of the room that is left: that much it may spend before its
/// peers have confirmed hearing of it. A silent peer keeps its content and its lease as a share of
/// both the depth and the rate, and the others go on with the rest.
class allowance {
public:
  allowance(double per_minute, time_point now) : per_minute_(per_minute), as_of_(now) {}

  /// Call it before anything else that happens at that time.
  void advance(time_point now);
  void set_rate(double per_minute) { per_minute_ = per_minute; }

  [[nodiscard]] double per_minute() const { return per_minute_; }
  /// Below 0 in debt.
  [[nodiscard]] double room() const;
  [[nodiscard]] double own_use() const { return own_; }
  /// Until there is room for `amount`, if nothing else is spent. More than the bucket holds needs
  /// an empty one.
  [[nodiscard]] duration time_to_fit(double amount) const;
  /// With nothing unconfirmed any amount is, or a small limit could not be spent at all.
  [[nodiscard]] bool is_within_lease(double amount) const;
  /// Whether enough of the lease is spent that the next report should not wait for its turn.
  [[nodiscard]] bool needs_renewal() const;

  /// Whether or not it fits. Below 0 it is a refund.
  void spend(double amount);
  /// All that has been spent so far is in the report of this time.
  void mark_reported(time_point stamp);
  /// Every peer in touch has had the report of this time.
  void confirm(time_point stamp);

  /// It is in touch, and has spent nothing, unless it is known already.
  void add_peer(const std::string& peer) { peers_.try_emplace(peer); }
  void remove_peer(const std::string& peer) { peers_.erase(peer); }
  void hear(const std::string& peer, double used) { peers_.at(peer).used = used; }
  /// The peer has restarted and forgotten its part, so the others divide that between them.
  void inherit(const std::string& peer);
  void set_standing(const std::string& peer, peer_standing standing);
  /// Takes from the shares of silent peers until the others have at least equal ones.
  void claim_equal_share();

private:
  struct peer_part {
    double used = 0;
    peer_standing standing = peer_standing::in_touch;
    /// Of the whole, while it is silent.
    double share = 0;
  };

  struct unconfirmed_part {
    /// Of the first report that has it.
    time_point stamp = time_point::max();
    double amount = 0;
  };

  // These three are of this ingress together with the peers that are not silent.
  [[nodiscard]] double share() const;
  [[nodiscard]] double depth() const { return share() * per_minute_; }
  [[nodiscard]] double content() const;

  [[nodiscard]] double count_of(peer_standing standing) const;
  [[nodiscard]] double equal_share() const;
  [[nodiscard]] double unconfirmed() const;
  [[nodiscard]] double lease() const;

  double per_minute_;
  time_point as_of_;
  double own_ = 0;
  std::deque<unconfirmed_part> unconfirmed_;
  std::map<std::string, peer_part> peers_;
};

} // namespace troupe::cluster
