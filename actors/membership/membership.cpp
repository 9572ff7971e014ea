#include "actors/membership/membership.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "transport/wire/membership_messages.hpp"

namespace troupe::actors {

struct roster_due {};

struct view_due {
  bool is_prompt = false;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::roster_due)
TROUPE_LOCAL_MESSAGE(troupe::actors::view_due)

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

using whole_membership = membership_actor::extend_with<accepts<roster_due, view_due>>;

cluster::roster& roster_for(const membership_settings& settings, cluster::time_point now) {
  node_memory& memory = *settings.memory;
  if (!memory.roster) {
    memory.roster.emplace(settings.identity, settings.configured, memory.last_order(), now);
  }
  return *memory.roster;
}

class membership {
public:
  membership(whole_membership::pointer self, membership_settings settings)
      : self_(self), settings_(std::move(settings)), roster_(roster_for(settings_, now())) {
    handle(roster_due{});
  }

  void handle(roster_due /*tick*/) {
    roster_.own().tree = settings_.tree->views();
    const bool has_changed = roster_.tick(now());
    const bool is_beat = now() >= next_beat_;
    if (is_beat) {
      next_beat_ = now() + cluster::heartbeat_interval - (cluster::roster_tick / 2);
    }
    if (has_changed || is_beat || roster_.own() != told_) {
      show_watchers();
      tell_peers(is_beat);
    }
    self_->delayed_send(self_, cluster::roster_tick, roster_due{});
  }

  void handle(view_due due) {
    (due.is_prompt ? is_prompt_view_due_ : is_late_view_due_) = false;
    show_watchers();
    if (due.is_prompt) {
      tell_peers(false);
    }
  }

  void handle(const peer_frame& news) {
    try {
      if (auto message = wire::decode_membership(news.bytes)) {
        std::visit([&](auto& body) { receive(news.node, std::move(body)); }, *message);
      }
    } catch (const wire::wire_error& error) {
      spdlog::warn("cannot read what node {} has sent: {}", news.node, error.what());
    }
  }

  /// Only silence makes a node down, and the next heartbeat dials again.
  void handle(const peer_lost& /*news*/) {}

  void handle(report_replicas report) {
    const bool is_minor = cluster::differ_only_in_load(roster_.own().replicas, report.replicas) &&
                          cluster::differ_only_in_load(roster_.own().followers, report.followers);
    roster_.own().replicas = std::move(report.replicas);
    roster_.own().followers = std::move(report.followers);
    if (is_minor) {
      publish_soon();
    } else {
      publish_promptly();
    }
  }

  void handle(report_use report) {
    const auto wakes = [this](const cluster::endpoint_use& use) {
      const auto& order = roster_.order();
      return use.homeless > 0 && order && std::ranges::count(order->asleep, use.endpoint) > 0;
    };
    if (std::ranges::any_of(report.use, wakes)) {
      publish_promptly();
    }
    update(roster_.own().use, std::move(report.use));
  }

  void handle(report_trials report) { update(roster_.own().trials, std::move(report.trials)); }
  void handle(report_spares report) { update(roster_.own().spares, std::move(report.spares)); }
  void handle(report_gpus report) {
    update(roster_.own().capacity.gpus.devices, std::move(report.gpus));
  }
  void handle(report_scaling report) { update(roster_.own().scaling, std::move(report.scaling)); }

  void handle(report_models report) {
    roster_.own().models = std::move(report.summaries);
    roster_.own().claims = std::move(report.claims);
    settings_.memory->sources = std::move(report.sources);
    publish_promptly();
  }

  void handle(report_leadership report) {
    roster_.own().leads_in_term = report.term;
    publish_promptly();
  }

  void handle(report_stopping /*report*/) {
    roster_.own().is_stopping = true;
    publish_promptly();
  }

  void handle(child_restarted /*news*/) { publish_promptly(); }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void receive(const std::string& sender, cluster::node_status status) {
    if (status.settings.name != sender) {
      return;
    }
    const bool is_news = !roster_.knows(status);
    const cluster::status_change change = roster_.hear(std::move(status), now());
    if (change == cluster::status_change::substance) {
      publish_promptly();
    } else if (change == cluster::status_change::load) {
      publish_soon();
    }
    // A node that has just started need not wait for the next heartbeat.
    if (is_news) {
      tell(sender, wire::encode_membership(roster_.own()));
    }
  }

  void receive(const std::string& sender, const cluster::node_order& order) {
    if (roster_.obey(order, now())) {
      settings_.memory->remember(order);
      publish_promptly();
    } else if (order.stamp.reign != roster_.own().obeyed.reign &&
               std::exchange(refused_reign_, order.stamp.reign) != order.stamp.reign) {
      settings_.recorder.send(record_event{
          {"order_refused", sender,
           fmt::format("refused an order of node {} from term {}, having obeyed term {}", sender,
                       order.stamp.term, roster_.own().obeyed.term)}});
    }
  }

  template <class Part>
  void update(Part& own, Part reported) {
    if (own != reported) {
      own = std::move(reported);
      publish_soon();
    }
  }

  /// After what is in the mailbox, so that a burst of news makes one view.
  void publish_promptly() {
    if (!std::exchange(is_prompt_view_due_, true)) {
      self_->send(self_, view_due{true});
    }
  }

  void publish_soon() {
    if (!std::exchange(is_late_view_due_, true)) {
      self_->delayed_send(self_, cluster::load_delay(roster_.size()), view_due{});
    }
  }

  void show_watchers() {
    roster_.own().tree = settings_.tree->views();
    roster_.offer_memory();
    auto view = std::make_shared<cluster::cluster_view>(roster_.view());
    view->sources = settings_.memory->sources;
    for (const address<view_watcher>& watcher : settings_.watchers) {
      watcher.send(view_changed{view});
    }
    for (cluster::event& event : roster_.take_events()) {
      settings_.recorder.send(record_event{std::move(event)});
    }
  }

  void tell_peers(bool is_beat) {
    const cluster::status_change change =
        is_beat ? cluster::status_change::substance : cluster::change_between(told_, roster_.own());
    if (change != cluster::status_change::none) {
      told_ = roster_.own();
      const wire::frame bytes = wire::encode_membership(told_);
      for (const std::string& peer : roster_.peers_to_tell(change)) {
        tell(peer, bytes);
      }
    }
  }

  void tell(const std::string& peer, wire::frame bytes) const {
    settings_.network.send(send_to_peer{peer, channel::membership, std::move(bytes)});
  }

  whole_membership::pointer self_;
  membership_settings settings_;
  cluster::roster& roster_;
  cluster::node_status told_;
  cluster::time_point next_beat_ = cluster::time_point::min();
  std::uint64_t refused_reign_ = 0;
  bool is_prompt_view_due_ = false;
  bool is_late_view_due_ = false;
};

} // namespace

membership_actor spawn_membership(caf::actor_system& system, membership_settings settings) {
  return spawn_actor<whole_membership, membership>(system, std::move(settings));
}

} // namespace troupe::actors
