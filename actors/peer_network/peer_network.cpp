#include "actors/peer_network/peer_network.hpp"

#include "actors/framework/spawn.hpp"

namespace troupe::actors {
namespace {

class peer_network {
public:
  peer_network(peer_network_actor::pointer /*self*/, peer_network_settings settings)
      : settings_(std::move(settings)) {}

  void handle(send_to_peer order) {
    if (order.node == settings_.node) {
      settings_.listeners.at(order.to).send(peer_frame{order.node, std::move(order.bytes)});
    }
  }

  void handle(const view_changed& /*news*/) {}

private:
  peer_network_settings settings_;
};

} // namespace

peer_network_actor spawn_peer_network(caf::actor_system& system, peer_network_settings settings) {
  return spawn_actor<peer_network_actor, peer_network>(system, std::move(settings));
}

} // namespace troupe::actors
