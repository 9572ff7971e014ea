#include "actors/framework/process_link.hpp"

#include <set>
#include <stdexcept>

#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scoped_actor.hpp>

// CAF's public calls only listen and dial. Its protocol broker also takes a socket that is already
// connected, through the two messages used here.

namespace troupe::actors {
namespace {

constexpr std::chrono::seconds handshake_timeout{60};

/// The broker files an offer under a port, and no listening socket has this one.
constexpr std::uint16_t no_port = 0;

caf::actor protocol_broker(caf::actor_system& system) {
  return system.middleman().named_broker<caf::io::basp_broker>(caf::atom("BASP"));
}

caf::io::scribe_ptr adopt(caf::actor_system& system, transport::file_descriptor socket) {
  return system.middleman().backend().new_scribe(socket.release());
}

} // namespace

void offer_on_socket(const frame_receiver& actor, transport::file_descriptor socket) {
  caf::actor_system& system = actor.home_system();
  caf::anon_send(protocol_broker(system), caf::publish_atom_v, adopt(system, std::move(socket)),
                 no_port, caf::actor_cast<caf::strong_actor_ptr>(actor), std::set<std::string>{});
}

void greet_on_socket(const frame_receiver& sender, transport::file_descriptor socket,
                     transport::wire::frame greeting) {
  caf::actor_system& system = sender.home_system();
  const auto greet = [sender, greeting = std::move(greeting)](const caf::node_id&,
                                                              const caf::strong_actor_ptr& offered,
                                                              const std::set<std::string>&) {
    caf::send_as(sender, caf::actor_cast<frame_receiver>(offered), greeting);
  };
  // The broker answers at the latest when the socket closes.
  const auto connect = [greet](caf::event_based_actor* self, const caf::io::scribe_ptr& scribe) {
    self->request(protocol_broker(self->system()), caf::infinite, caf::connect_atom_v, scribe,
                  no_port)
        .then(greet, [](const caf::error&) {});
  };
  system.spawn(connect, adopt(system, std::move(socket)));
}

frame_receiver connect_on_socket(caf::actor_system& system, transport::file_descriptor socket) {
  frame_receiver peer;
  std::string failure = "it offers no actor";
  const caf::scoped_actor self(system);
  self->request(protocol_broker(system), handshake_timeout, caf::connect_atom_v,
                adopt(system, std::move(socket)), no_port)
      .receive(
          [&](const caf::node_id&, const caf::strong_actor_ptr& offered,
              const std::set<std::string>&) { peer = caf::actor_cast<frame_receiver>(offered); },
          [&](const caf::error& error) { failure = system.render(error); });
  if (!peer) {
    throw std::runtime_error("cannot link to the parent process: " + failure);
  }
  return peer;
}

} // namespace troupe::actors
