#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/metering/allowance.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/lease_report.hpp"

namespace troupe::cluster {

/// A peer that has confirmed no report younger than this is silent.
inline constexpr std::chrono::seconds lease_silence{2};

/// What is shared, and with whom.
struct lease_terms {
  /// Each for a minute.
  std::map<allowance_id, double> rates;
  /// The other ingresses, whether up or down.
  std::set<std::string> peers;
  /// More than half of the cluster's nodes are alive, as this one sees it.
  bool has_majority = true;
};

lease_terms lease_terms_in(const cluster_view& view);

struct addressed_report {
  std::string peer;
  lease_report report;
};

/// One ingress's allowances, and the reports that keep them in step with those of the others. No
/// node leads.
///
/// A limit errs against the tenant: a share is kept for a silent peer. After `lease_term` a
/// majority takes that share back, and a minority goes on with its own, or an equal one if that is
/// more. A provisioned rate errs for the tenant: only what is known to be spent counts against it.
class lease_book {
public:
  explicit lease_book(std::uint64_t incarnation) : incarnation_(incarnation) {}

  void follow(const lease_terms& terms, time_point now);

  /// Null if there is no such limit or rate.
  const allowance* find(const allowance_id& id, time_point now);
  void spend(const allowance_id& id, double amount, time_point now);

  void hear(const std::string& peer, const lease_report& report, time_point now);
  /// When `take_reports` next has some. Absent while there is nothing to share, or nobody.
  [[nodiscard]] std::optional<time_point> next_deadline() const;
  std::vector<addressed_report> take_reports(time_point now);

private:
  struct entry {
    allowance bucket;
    /// The stamp of the first report since its last change.
    time_point changed = time_point::min();
  };

  struct peer_state {
    peer_standing standing = peer_standing::silent;
    time_point silent_since;
    report_stamp heard;
    /// The latest of this book's stamps that it has had.
    time_point confirmed = time_point::min();
    /// The stamp of the latest report that wanted its answer.
    time_point asked = time_point::min();
    bool is_owed_answer = false;
  };

  void judge_peers(time_point now);
  void apply_standings(time_point now);
  /// Only one question to a peer is under way at a time.
  [[nodiscard]] bool should_ask(const peer_state& peer) const;
  [[nodiscard]] std::vector<allowance_use> uses_for(const peer_state& peer, bool is_round) const;

  std::uint64_t incarnation_;
  std::map<allowance_id, entry> entries_;
  std::map<std::string, peer_state> peers_;
  bool has_majority_ = true;
  time_point last_stamp_ = time_point::min();
  time_point next_round_ = time_point::min();
  /// Reports up to this stamp do not tell of spending that has used up much of a lease.
  std::optional<time_point> renewal_after_;
};

} // namespace troupe::cluster
