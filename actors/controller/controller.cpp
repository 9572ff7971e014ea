#include "actors/controller/controller.hpp"

#include <algorithm>
#include <deque>

#include <fmt/core.h>

#include "actors/framework/spawn.hpp"
#include "cluster/admin/calibration.hpp"
#include "cluster/membership/seed_state.hpp"
#include "cluster/placement/media_pools.hpp"
#include "cluster/placement/reign.hpp"
#include "cluster/rollout/revisions.hpp"
#include "cluster/rollout/rollout_judge.hpp"
#include "transport/wire/membership_messages.hpp"
#include "transport/wire/stored_state.hpp"

namespace troupe::actors {
namespace {

constexpr std::size_t max_waiting_proposals = 256;

/// A save that is too large would cost the leader its office, again and again.
bool fits_in_store(const cluster::desired_state& state) {
  return transport::wire::encode_state(state).size() <= transport::wire::max_state_bytes;
}

/// Nothing is acted on before the store has it, the term included. The store takes a save only from
/// the elected node, so a leader that has been replaced can neither change the state nor raise its
/// term.
class controller {
public:
  controller(controller_actor::pointer self, controller_settings settings)
      : self_(self), settings_(std::move(settings)) {}
  controller(const controller&) = delete;
  controller& operator=(const controller&) = delete;

  ~controller() { step_down("its controller has ended"); }

  void handle(const leadership_won& news) {
    if (news.office < latest_office_) {
      return;
    }
    latest_office_ = news.office;
    step_down("it was elected anew");
    office_.emplace(office{news.state.value_or(settings_.seed)});
    if (!news.state) {
      office_->state.version = 0;
    }
    advance();
  }

  void handle(const leadership_lost& news) {
    if (news.office == latest_office_) {
      step_down(news.reason);
      advance();
    }
  }

  void handle(state_saved news) {
    if (news.office != latest_office_ || !office_ || !office_->saving) {
      return;
    }
    save finished = std::move(*office_->saving);
    office_->saving.reset();
    office_->state = std::move(finished.state);
    if (finished.is_claim) {
      office_->rule.emplace(office_->state.term, settings_.random(), settings_.keeps_room);
      record("leader_elected", fmt::format("leads in term {}", office_->state.term));
    }
    for (cluster::event& event : finished.events) {
      settings_.recorder.send(record_event{std::move(event)});
    }
    // Orders go first, so that whoever made the change finds it in the next view.
    govern();
    if (finished.done) {
      finished.done(std::nullopt);
    }
    advance();
  }

  void handle(propose_change proposal) {
    if (!office_ || (!office_->rule && !office_->saving)) {
      proposal.done("this node does not lead");
    } else if (office_->proposals.size() >= max_waiting_proposals) {
      proposal.done(fmt::format("{} changes are waiting already", max_waiting_proposals));
    } else {
      office_->proposals.push_back(std::move(proposal));
      advance();
    }
  }

  void handle(view_changed news) {
    view_ = std::move(news.view);
    advance();
    govern();
  }

  void handle(scaling_advised news) {
    advice_ = std::move(news.advice);
    govern();
  }

private:
  struct save {
    cluster::desired_state state;
    std::function<void(std::optional<std::string>)> done;
    /// It raises the term, and begins a reign.
    bool is_claim = false;
    /// To be recorded once it is stored.
    std::vector<cluster::event> events;
  };

  /// What this node has only while it is elected.
  struct office {
    /// As stored. Version 0: nothing is yet.
    cluster::desired_state state;
    std::optional<save> saving;
    std::optional<cluster::reign> rule;
    cluster::rollout_judge judge;
    std::deque<propose_change> proposals;
    bool was_outranked = false;
    bool has_told_of_rival = false;
  };

  void advance() {
    if (!view_) {
      return;
    }
    while (office_ && !office_->saving && start_next(*office_)) {
    }
    const bool rules = office_ && office_->rule;
    const auto term = rules ? std::optional(office_->rule->term()) : std::nullopt;
    if (view_->own().leads_in_term != term) {
      settings_.membership.send(report_leadership{term});
    }
  }

  /// Returns false if there is nothing to do.
  bool start_next(office& held) {
    if (!held.rule || held.rule->is_outranked(*view_)) {
      return claim(held);
    }
    cluster::desired_state next = held.state;
    if (cluster::enrol_live_nodes(next, *view_) || derives_pools(next)) {
      begin(held, {std::move(next)});
    } else if (!held.proposals.empty()) {
      propose_change proposal = std::move(held.proposals.front());
      held.proposals.pop_front();
      ++next.version;
      if (proposal.edit(next, *view_)) {
        next.term = std::max(next.term, held.state.term);
        const bool is_claim = next.term > held.state.term;
        begin(held, {std::move(next), std::move(proposal.done), is_claim});
      } else {
        proposal.done(std::nullopt);
      }
    } else if (auto steps = judge_rollouts(held, next); !steps.empty()) {
      begin(held, {.state = std::move(next), .events = std::move(steps)});
    } else if (auto events = cluster::adopt_measurements(next, *view_);
               (cluster::pin_weights(next, *view_) || !events.empty()) && fits_in_store(next)) {
      begin(held, {.state = std::move(next), .events = std::move(events)});
    } else {
      return false;
    }
    return true;
  }

  [[nodiscard]] bool derives_pools(cluster::desired_state& state) const {
    const bool has_changed = cluster::derive_media_pools(state, *view_);
    if (has_changed && !fits_in_store(state)) {
      state = office_.value().state;
      return false;
    }
    return has_changed;
  }

  std::vector<cluster::event> judge_rollouts(office& held, cluster::desired_state& state) const {
    return advice_ ? held.judge.advance(state, *view_, *advice_, self_->clock().now())
                   : std::vector<cluster::event>();
  }

  /// Returns false if it has to wait.
  bool claim(office& held) const {
    held.was_outranked = held.was_outranked || held.rule;
    held.rule.reset();
    // Two leaders on different stores would otherwise outbid each other without end.
    if (held.was_outranked && view_->leader.value_or(view_->self) != view_->self) {
      return false;
    }
    std::optional<cluster::desired_state> next = cluster::recall_state(held.state, *view_);
    if (!next) {
      if (view_->leader && !std::exchange(held.has_told_of_rival, true)) {
        record("leader_waiting",
               fmt::format("is elected in a new store, and waits until node {} no "
                           "longer leads in the old one",
                           *view_->leader));
      }
      return false;
    }
    if (next->recalled_version > held.state.version) {
      record("state_recalled",
             fmt::format("found a new store, and goes on from version {}, which a node remembered",
                         next->version));
    }
    next->term = std::max(next->term, cluster::highest_term(*view_)) + 1;
    begin(held, {.state = std::move(*next), .is_claim = true});
    return true;
  }

  void begin(office& held, save next) const {
    settings_.store.send(save_state{latest_office_, next.state});
    held.saving = std::move(next);
  }

  void govern() {
    if (!office_ || !office_->rule || !advice_) {
      return;
    }
    cluster::reign_effects effects =
        office_->rule->govern(office_->state, *view_, self_->clock().now(), *advice_);
    for (auto& [node, order] : effects.orders) {
      settings_.network.send(send_to_peer{node, channel::membership,
                                          transport::wire::encode_membership(std::move(order))});
    }
    for (cluster::event& event : effects.events) {
      settings_.recorder.send(record_event{std::move(event)});
    }
  }

  void step_down(const std::string& reason) {
    if (!office_) {
      return;
    }
    if (office_->saving && office_->saving->done) {
      office_->saving->done("the leader lost office while it was saving the change: " + reason);
    }
    for (const propose_change& proposal : office_->proposals) {
      proposal.done("the leader lost office before it came to the change: " + reason);
    }
    if (office_->rule) {
      record("leader_deposed", "no longer leads: " + reason);
      settings_.membership.send(report_leadership{});
    }
    office_.reset();
  }

  void record(std::string kind, const std::string& words) const {
    settings_.recorder.send(
        record_event{{std::move(kind), view_->self, "node " + view_->self + " " + words}});
  }

  controller_actor::pointer self_;
  controller_settings settings_;
  std::shared_ptr<const cluster::cluster_view> view_;
  std::optional<cluster::scaling_advice> advice_;
  std::optional<office> office_;
  office_number latest_office_{};
};

} // namespace

controller_actor spawn_controller(caf::actor_system& system, controller_settings settings) {
  return spawn_actor<controller_actor, controller>(system, std::move(settings));
}

} // namespace troupe::actors
