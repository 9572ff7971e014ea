#include "actors/ingress/trial_reply.hpp"

#include <utility>

#include "cluster/cost/seconds.hpp"

namespace troupe::actors {

using engine::request_fault;

namespace {

bool is_outage(request_fault fault) {
  return fault == request_fault::unavailable || fault == request_fault::unreachable;
}

/// A full queue and a lost node say nothing about the revision that met them.
bool tells_on_revision(request_fault fault) {
  return fault != request_fault::overloaded && fault != request_fault::unreachable;
}

} // namespace

void trial_reply::insert_into(call& incoming, wiring links, std::optional<failed_try> first) {
  // A conversation keeps to one revision for as long as the split allows.
  const std::string session = incoming.session();
  const std::uint64_t draw =
      session.empty() ? incoming.random_seed : std::hash<std::string>()(session);
  incoming.scope.pick = std::make_shared<revision_pick>(
      revision_pick{.draw = static_cast<std::uint32_t>(draw % 100),
                    .tried = first ? std::optional(first->pick.revision) : std::nullopt,
                    .has_copy = links.try_again != nullptr});
  incoming.tab.hold_failure();
  incoming.client.reply =
      std::make_shared<trial_reply>(incoming, std::move(links), std::move(first));
}

trial_reply::trial_reply(const call& incoming, wiring links, std::optional<failed_try> first)
    : client_(incoming.client.reply),
      tab_(incoming.tab),
      pick_(incoming.scope.pick),
      links_(std::move(links)),
      first_(std::move(first)) {}

void trial_reply::send(transport::http::response whole) {
  const std::optional<request_fault> fault = tab_.held_fault();
  if (fault && deserves_another_try(*fault)) {
    tab_.withdraw();
    links_.try_again({*pick_, *fault, std::move(whole), began_});
    return;
  }
  tab_.release_failure();
  if (whole.code < transport::http::status::bad_request) {
    count_success();
  } else if (fault && is_to_blame(*fault)) {
    links_.book.add_failure(*pick_);
  } else if (first_ && first_->pick.is_proven && !is_outage(first_->fault)) {
    // What a revision on trial has against a request says less.
    whole = std::move(first_->refusal);
  }
  client_->send(std::move(whole));
}

void trial_reply::begin_stream(const std::vector<transport::http::header>& headers) {
  count_success();
  client_->begin_stream(headers);
}

void trial_reply::finish() {
  if (const auto fault = tab_.held_fault();
      fault && tells_on_revision(*fault) && pick_->rollout != 0) {
    links_.book.add_failure(*pick_);
  }
  tab_.release_failure();
  client_->finish();
}

// A first try gives up as soon as it loses its worker, so that always gets a second.
bool trial_reply::deserves_another_try(request_fault fault) const {
  if (!pick_->can_switch() || fault == request_fault::rate_limited || abandoned()) {
    return false;
  }
  return is_outage(fault) || links_.directory.has_alternative(pick_->endpoint, pick_->revision);
}

// With no other revision to ask, only an error that cannot be the request's own counts.
bool trial_reply::is_to_blame(request_fault fault) const {
  return (!first_ || first_->pick.revision == pick_->revision) && pick_->rollout != 0 &&
         (fault == request_fault::unavailable || fault == request_fault::quarantined) &&
         links_.directory.has_ready_replica(pick_->endpoint, pick_->revision);
}

void trial_reply::count_success() const {
  if (pick_->rollout != 0) {
    links_.book.add_served(*pick_,
                           cluster::seconds_between(began_, std::chrono::steady_clock::now()));
  }
  if (first_ && tells_on_revision(first_->fault) && first_->pick.revision != pick_->revision) {
    links_.book.add_failure(first_->pick);
  }
}

} // namespace troupe::actors
