#include "cluster/metering/lease_book.hpp"

#include <algorithm>
#include <utility>

namespace troupe::cluster {

lease_terms lease_terms_in(const cluster_view& view) {
  lease_terms terms;
  for (const config::tenant_settings& tenant : view.desired().tenants) {
    const auto add = [&](allowance_kind kind, const auto& limit) {
      if (limit) {
        terms.rates[{tenant.name, kind}] = static_cast<double>(*limit);
      }
    };
    add(allowance_kind::requests, tenant.limits.requests);
    add(allowance_kind::tokens, tenant.limits.tokens);
    add(allowance_kind::model_units, tenant.limits.model_units);
    for (const auto& [endpoint, units] : tenant.provisioned) {
      terms.rates[{tenant.name, allowance_kind::provisioned, endpoint}] = units;
    }
  }
  std::size_t members = 0;
  std::size_t alive = 0;
  for (const node_view& node : view.nodes) {
    const bool has_left = node.status.is_stopping && !node.is_alive();
    members += has_left ? 0 : 1;
    alive += node.is_alive() ? 1 : 0;
    if (node.status.settings.http && node.name() != view.self && !has_left) {
      terms.peers.insert(node.name());
    }
  }
  terms.has_majority = 2 * alive > members;
  return terms;
}

void lease_book::follow(const lease_terms& terms, time_point now) {
  has_majority_ = terms.has_majority;
  std::erase_if(entries_, [&](const auto& each) { return !terms.rates.contains(each.first); });
  for (const auto& [id, per_minute] : terms.rates) {
    allowance& bucket = entries_.try_emplace(id, entry{{per_minute, now}}).first->second.bucket;
    bucket.advance(now);
    bucket.set_rate(per_minute);
    for (const auto& [name, peer] : peers_) {
      if (!terms.peers.contains(name)) {
        bucket.remove_peer(name);
      }
    }
    for (const std::string& name : terms.peers) {
      bucket.add_peer(name);
    }
  }
  // With nothing to share there are no reports, and so silence means nothing.
  std::erase_if(peers_, [&](const auto& each) {
    return entries_.empty() || !terms.peers.contains(each.first);
  });
  if (!entries_.empty()) {
    for (const std::string& name : terms.peers) {
      if (peers_.try_emplace(name, peer_state{.silent_since = now}).second) {
        next_round_ = time_point::min();
      }
    }
  }
  apply_standings(now);
}

const allowance* lease_book::find(const allowance_id& id, time_point now) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) {
    return nullptr;
  }
  found->second.bucket.advance(now);
  return &found->second.bucket;
}

void lease_book::spend(const allowance_id& id, double amount, time_point now) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) {
    return;
  }
  auto& [bucket, changed] = found->second;
  bucket.advance(now);
  bucket.spend(amount);
  changed = time_point::max();
  if (bucket.needs_renewal()) {
    renewal_after_ = last_stamp_;
  }
}

void lease_book::hear(const std::string& peer, const lease_report& report, time_point now) {
  const auto found = peers_.find(peer);
  if (found == peers_.end()) {
    return;
  }
  peer_state& sender = found->second;
  const bool has_restarted = report.stamp.incarnation != sender.heard.incarnation;
  if (!has_restarted && report.stamp.nanoseconds <= sender.heard.nanoseconds) {
    return;
  }
  for (auto& [id, each] : entries_) {
    each.bucket.advance(now);
    if (has_restarted) {
      each.bucket.inherit(peer);
      each.changed = time_point::max();
    }
  }
  for (const auto& [id, used] : report.uses) {
    if (const auto known = entries_.find(id); known != entries_.end() && used >= 0) {
      known->second.bucket.hear(peer, used);
    }
  }
  sender.heard = report.stamp;
  sender.is_owed_answer = sender.is_owed_answer || report.wants_answer;
  if (report.heard.incarnation == incarnation_) {
    const time_point stamp{std::chrono::nanoseconds(report.heard.nanoseconds)};
    sender.confirmed = std::clamp(stamp, sender.confirmed, last_stamp_);
  }
  judge_peers(now);
}

std::optional<time_point> lease_book::next_deadline() const {
  if (peers_.empty()) {
    return std::nullopt;
  }
  const bool is_urgent = std::ranges::any_of(peers_, [&](const auto& each) {
    return each.second.is_owed_answer || should_ask(each.second);
  });
  return is_urgent ? time_point::min() : next_round_;
}

std::vector<addressed_report> lease_book::take_reports(time_point now) {
  if (now < next_deadline().value_or(time_point::max())) {
    return {};
  }
  judge_peers(now);
  last_stamp_ = std::max(now, last_stamp_ + duration(1));
  for (auto& [id, each] : entries_) {
    each.bucket.mark_reported(last_stamp_);
    each.changed = std::min(each.changed, last_stamp_);
  }
  const bool is_round = now >= next_round_;
  if (is_round) {
    next_round_ = now + lease_report_interval;
  }
  const report_stamp stamp{incarnation_,
                           std::chrono::nanoseconds(last_stamp_.time_since_epoch()).count()};
  std::vector<addressed_report> reports;
  for (auto& [name, peer] : peers_) {
    const bool asks = should_ask(peer);
    if (asks) {
      peer.asked = last_stamp_;
    }
    if (std::exchange(peer.is_owed_answer, false) || asks || is_round) {
      reports.push_back({name,
                         {.stamp = stamp,
                          .heard = peer.heard,
                          .wants_answer = asks || peer.standing != peer_standing::in_touch,
                          .uses = uses_for(peer, is_round)}});
    }
  }
  return reports;
}

void lease_book::judge_peers(time_point now) {
  for (auto& [name, peer] : peers_) {
    if (peer.confirmed > now - lease_silence) {
      peer.standing = peer_standing::in_touch;
    } else if (peer.standing == peer_standing::in_touch) {
      peer.standing = peer_standing::silent;
      peer.silent_since = now;
    } else if (has_majority_ && now >= peer.silent_since + lease_term) {
      peer.standing = peer_standing::written_off;
    }
  }
  apply_standings(now);
}

void lease_book::apply_standings(time_point now) {
  time_point confirmed = time_point::max();
  bool has_lease_run_out = false;
  for (const auto& [name, peer] : peers_) {
    if (peer.standing == peer_standing::in_touch) {
      confirmed = std::min(confirmed, peer.confirmed);
    } else if (peer.standing == peer_standing::silent && now >= peer.silent_since + lease_term) {
      has_lease_run_out = true;
    }
  }
  for (auto& [id, each] : entries_) {
    each.bucket.advance(now);
    for (const auto& [name, peer] : peers_) {
      const bool keeps_no_share =
          id.kind == allowance_kind::provisioned && peer.standing == peer_standing::silent;
      each.bucket.set_standing(name, keeps_no_share ? peer_standing::written_off : peer.standing);
    }
    if (has_lease_run_out) {
      each.bucket.claim_equal_share();
    }
    each.bucket.confirm(confirmed);
  }
}

bool lease_book::should_ask(const peer_state& peer) const {
  return peer.standing == peer_standing::in_touch && peer.asked <= peer.confirmed &&
         renewal_after_ && peer.confirmed <= *renewal_after_;
}

// A round repeats what has not changed, since each copy of a bucket leaks a little differently.
std::vector<allowance_use> lease_book::uses_for(const peer_state& peer, bool is_round) const {
  std::vector<allowance_use> uses;
  for (const auto& [id, each] : entries_) {
    if (each.changed > peer.confirmed || (is_round && each.bucket.own_use() > 0)) {
      uses.push_back({id, each.bucket.own_use()});
    }
  }
  return uses;
}

} // namespace troupe::cluster
