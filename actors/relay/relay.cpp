#include "actors/relay/relay.hpp"

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "actors/framework/watched_address.hpp"
#include "cluster/routing/relay_host.hpp"
#include "cluster/routing/relay_origin.hpp"
#include "transport/wire/relay_messages.hpp"

namespace troupe::actors {

struct sessions_due {};

struct reports_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::sessions_due)
TROUPE_LOCAL_MESSAGE(troupe::actors::reports_due)

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

/// To its links it is the client of the attempts that other nodes have sent.
using whole_relay =
    relay_actor::extend_with<dispatch_client, accepts<attempt_finished, sessions_due, reports_due>>;

/// From a link's end until its attempts go on without the agent's word on why it ended.
constexpr std::chrono::seconds cause_timeout{2};

class relay {
public:
  relay(whole_relay::pointer self, relay_settings settings)
      : self_(self),
        settings_(std::move(settings)),
        agent_(settings_.agent),
        origin_(settings_.random()),
        host_(settings_.node) {}
  relay(const relay&) = delete;
  relay& operator=(const relay&) = delete;

  /// The next relay will not know these attempts, so they must not outlive this one.
  ~relay() {
    origin_.cancel_all();
    host_.lose_all();
    carry_out_effects();
  }

  void handle(carry_attempt order) {
    if (order.router != router_) {
      forget_router();
      router_ = order.router;
      self_->monitor(router_);
    }
    dispatch& work = order.work;
    clients_.emplace(work.attempt, work.client);
    cluster::relayed_work load{work.attempt, order.target.replica, std::move(work.wishes.model),
                               std::move(work.sequences), work.alone};
    if (order.target.node == settings_.node) {
      host_.start(settings_.node, std::move(load));
    } else {
      origin_.send(order.target.node, std::move(load));
    }
    act();
  }

  void handle(const cancel_dispatch& order) {
    host_.cancel({order.attempt, order.sequence});
    origin_.cancel({order.attempt, order.sequence});
    if (!order.sequence) {
      clients_.erase(order.attempt);
    }
    act();
  }

  void handle(quarantine_news news) const {
    const wire::frame bytes = wire::encode_relay(cluster::quarantine_list{std::move(news.inputs)});
    for (const std::string& node : other_ingresses_) {
      settings_.network.send(send_to_peer{node, channel::relay, bytes});
    }
  }

  void handle(dispatch_placed news) {
    host_.placed({news.attempt, std::move(news.replica), std::move(news.numerics_id)});
    act();
  }

  void handle(step_output news) {
    host_.output(std::move(news.updates));
    act();
  }

  /// A link ends its attempts only by ending itself.
  void handle(const dispatch_failed& /*news*/) {}

  /// Only a router sends it.
  void handle(const dispatch_should_move& /*news*/) {}

  void handle(const attempt_finished& news) {
    host_.finished(news.attempt);
    act();
  }

  void handle(const worker_arrived& news) {
    if (const auto known = links_.find(news.replica); known != links_.end()) {
      if (known->second == news.link) {
        return;
      }
      handle(worker_departed{news.replica, known->second, {}, "its worker was replaced"});
    }
    links_.emplace(news.replica, news.link);
    self_->monitor(news.link);
    host_.open(news.replica);
  }

  void handle(const worker_departed& news) {
    const auto known = links_.find(news.replica);
    if (known == links_.end() || known->second != news.link) {
      return;
    }
    links_.erase(known);
    const bool is_crash =
        news.cause == cluster::end_cause::crashed || news.cause == cluster::end_cause::hung;
    host_.close(news.replica, is_crash ? cluster::loss_kind::crash : cluster::loss_kind::replica,
                news.error);
    act();
  }

  void handle(const peer_frame& news) {
    try {
      if (auto message = wire::decode_relay(news.bytes)) {
        std::visit([&](auto& body) { receive(news.node, std::move(body)); }, *message);
      }
    } catch (const wire::wire_error& error) {
      // Its session ends with the next frame, which shows the gap.
      spdlog::warn("cannot read what node {} has relayed: {}", news.node, error.what());
    }
    act();
  }

  void handle(const peer_lost& news) {
    origin_.lose(news.node, "cannot be reached");
    host_.lose(news.node);
    act();
  }

  void handle(const view_changed& news) {
    agent_.refresh(self_);
    host_.follow(*news.view);
    other_ingresses_.clear();
    for (const cluster::node_view& node : news.view->nodes) {
      if (node.state == cluster::node_state::down) {
        origin_.lose(node.name(), "is down");
      } else if (node.status.settings.http && node.name() != settings_.node) {
        other_ingresses_.push_back(node.name());
      }
    }
    act();
  }

  void handle(sessions_due /*tick*/) {
    is_tick_due_ = false;
    origin_.tick();
    host_.tick();
    act();
  }

  void handle(reports_due /*tick*/) {
    is_flush_due_ = false;
    host_.flush();
    act();
  }

  void handle_down(const caf::down_msg& down) {
    if (router_ && router_.address() == down.source) {
      forget_router();
    } else if (agent_.has_ended(down)) {
      for (const auto& [replica, link] : std::exchange(links_, {})) {
        host_.close(replica, cluster::loss_kind::replica, "its node's agent has failed");
      }
    }
    for (const auto& [replica, link] : links_) {
      if (link.address() == down.source) {
        self_->delayed_send(self_, cause_timeout,
                            worker_departed{replica, link, {}, "its link has ended"});
      }
    }
    act();
  }

private:
  void receive(const std::string& node, cluster::origin_frame frame) {
    host_.receive(node, std::move(frame));
  }

  void receive(const std::string& node, cluster::host_frame frame) {
    origin_.receive(node, std::move(frame));
  }

  void receive(const std::string& /*node*/, cluster::quarantine_list list) const {
    if (settings_.router) {
      settings_.router->send(quarantine_news{std::move(list.inputs)});
    }
  }

  void forget_router() {
    router_ = nullptr;
    clients_.clear();
    origin_.cancel_all();
    host_.lose(settings_.node);
  }

  void act() {
    carry_out_effects();
    // After what is in the mailbox, so that a burst of steps makes one frame for each origin.
    if (host_.has_reports() && !std::exchange(is_flush_due_, true)) {
      self_->send(self_, reports_due{});
    }
    if (!(origin_.is_idle() && host_.is_idle()) && !std::exchange(is_tick_due_, true)) {
      self_->delayed_send(self_, cluster::session_tick, sessions_due{});
    }
  }

  void carry_out_effects() {
    for (cluster::relay_effect& effect : origin_.take_effects()) {
      std::visit([this](auto& details) { carry_out(std::move(details)); }, effect);
    }
    for (cluster::relay_effect& effect : host_.take_effects()) {
      std::visit([this](auto& details) { carry_out(std::move(details)); }, effect);
    }
  }

  void carry_out(cluster::transmit_frame effect) const {
    settings_.network.send(send_to_peer{std::move(effect.node), channel::relay,
                                        wire::encode_relay(std::move(effect.message))});
  }

  void carry_out(cluster::start_work effect) {
    cluster::relayed_work& work = effect.work;
    const whole_relay own_handle(self_);
    const dispatch_client client =
        effect.is_local ? clients_.at(work.attempt) : dispatch_client(own_handle);
    self_->send(links_.at(work.replica), assign{{work.attempt, work.replica.endpoint,
                                                 std::move(work.sequences), client, work.alone},
                                                own_handle});
  }

  void carry_out(const cluster::stop_work& effect) const {
    caf::anon_send(links_.at(effect.replica),
                   cancel_dispatch{effect.cancel.attempt, effect.cancel.sequence});
  }

  void carry_out(cluster::host_report report) {
    for (cluster::relayed_placement& news : report.placed) {
      self_->send(clients_.at(news.attempt), dispatch_placed{news.attempt, std::move(news.replica),
                                                             std::move(news.numerics_id)});
    }
    std::map<dispatch_client, step_output> outputs;
    for (cluster::attempt_update& update : report.updates) {
      step_output& output = outputs[clients_.at(update.attempt)];
      output.updates.push_back(std::move(update));
    }
    for (auto& [client, output] : outputs) {
      self_->send(client, std::move(output));
    }
    for (const cluster::attempt_id attempt : report.finished) {
      clients_.erase(attempt);
      self_->send(router_, attempt_finished{attempt});
    }
    for (cluster::attempt_loss& loss : report.losses) {
      for (const cluster::attempt_id attempt : loss.attempts) {
        clients_.erase(attempt);
      }
      self_->send(router_, attempts_lost{std::move(loss)});
    }
  }

  whole_relay::pointer self_;
  relay_settings settings_;
  watched_address<view_watcher> agent_;
  cluster::relay_origin origin_;
  cluster::relay_host host_;
  std::map<cluster::replica_id, worker_link_actor> links_;
  /// The one that sent this node's own attempts.
  attempt_sender router_;
  /// Of those attempts.
  std::map<cluster::attempt_id, dispatch_client> clients_;
  std::vector<std::string> other_ingresses_;
  bool is_tick_due_ = false;
  bool is_flush_due_ = false;
};

} // namespace

relay_actor spawn_relay(caf::actor_system& system, relay_settings settings) {
  return spawn_actor<whole_relay, relay>(system, std::move(settings));
}

} // namespace troupe::actors
