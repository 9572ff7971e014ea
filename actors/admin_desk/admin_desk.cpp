#include "actors/admin_desk/admin_desk.hpp"

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "cluster/admin/older_nodes.hpp"
#include "cluster/admin/open_commands.hpp"
#include "transport/wire/admin_messages.hpp"

namespace troupe::actors {

struct kill_due {
  std::string path;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::kill_due)

namespace troupe::actors {
namespace {

namespace wire = transport::wire;
using cluster::admin_fault;

using whole_desk = admin_desk_actor::extend_with<accepts<kill_due>>;

/// The victim may be one of the actors that carry the answer.
constexpr std::chrono::milliseconds kill_delay{100};

class admin_desk {
public:
  admin_desk(whole_desk::pointer self, admin_desk_settings settings)
      : self_(self), settings_(std::move(settings)), open_(settings_.random()) {}
  admin_desk(const admin_desk&) = delete;
  admin_desk& operator=(const admin_desk&) = delete;

  ~admin_desk() { open_.abandon_all(); }

  void handle(run_command order) {
    if (!view_) {
      order.answer({admin_fault::not_applied, "This node is starting. Nothing has changed."});
      return;
    }
    const auto* change = std::get_if<cluster::state_command>(&order.command);
    if (auto refusal = change ? cluster::refusal_for_older_nodes(*change, *view_) : std::nullopt) {
      order.answer(std::move(*refusal));
      return;
    }
    const auto node = change ? view_->leader : std::optional(order.node);
    if (const auto id = open_.add(node, std::move(order.answer), *view_, self_->clock().now())) {
      const wire::admin_request request{*id, order.caller, wire::encode_command(order.command)};
      settings_.network.send(
          send_to_peer{node.value_or(""), channel::admin, wire::encode_admin(request)});
    }
  }

  void handle(view_changed news) {
    view_ = std::move(news.view);
    open_.follow(*view_, self_->clock().now());
  }

  void handle(const peer_frame& news) {
    try {
      if (auto message = wire::decode_admin(news.bytes)) {
        std::visit([&](auto& body) { receive(news.node, std::move(body)); }, *message);
      }
    } catch (const wire::wire_error& error) {
      spdlog::warn("cannot read an admin message from node {}: {}", news.node, error.what());
    }
  }

  void handle(const peer_lost& news) { open_.lose_link(news.node); }

  void handle(const kill_due& order) const { settings_.clerk.tree->kill(order.path); }

private:
  void receive(const std::string& sender, wire::admin_reply reply) {
    if (view_) {
      open_.hear(sender, reply.id, std::move(reply.outcome), *view_);
    }
  }

  void receive(const std::string& sender, const wire::admin_request& request) const {
    const outcome_sink answer = [network = settings_.network, sender,
                                 id = request.id](cluster::admin_outcome outcome) {
      network.send(send_to_peer{sender, channel::admin,
                                wire::encode_admin(wire::admin_reply{id, std::move(outcome)})});
    };
    const std::optional<cluster::admin_command> command = wire::decode_command(request.command);
    if (!command) {
      answer({admin_fault::not_applied,
              "The node that would do this runs an older release. Nothing has changed."});
    } else if (const auto* change = std::get_if<cluster::state_command>(&*command)) {
      settings_.clerk.propose(*change, request.caller, self_->clock(), answer);
    } else if (const auto victim = settings_.clerk.perform(
                   std::get<cluster::node_command>(*command), request.caller, answer)) {
      self_->delayed_send(self_, kill_delay, kill_due{*victim});
    }
  }

  whole_desk::pointer self_;
  admin_desk_settings settings_;
  std::shared_ptr<const cluster::cluster_view> view_;
  cluster::open_commands open_;
};

} // namespace

admin_desk_actor spawn_admin_desk(caf::actor_system& system, admin_desk_settings settings) {
  return spawn_actor<whole_desk, admin_desk>(system, std::move(settings));
}

} // namespace troupe::actors
