#include "actors/peer_network/peer_network.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "actors/framework/process_link.hpp"
#include "actors/framework/spawn.hpp"
#include "transport/peer/multiplexer.hpp"
#include "transport/peer/switchboard.hpp"

namespace troupe::actors {

struct dial_due {
  std::string node;
};

struct first_packet_due {
  std::string node;
  std::uint64_t link = 0;
};

struct packets_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::dial_due)
TROUPE_LOCAL_MESSAGE(troupe::actors::first_packet_due)
TROUPE_LOCAL_MESSAGE(troupe::actors::packets_due)
TROUPE_LOCAL_MESSAGE(troupe::transport::peer::link_news)

namespace troupe::actors {
namespace {

namespace peer = transport::peer;
namespace wire = transport::wire;
using std::chrono::milliseconds;

using whole_network = peer_network_actor::extend_with<
    accepts<wire::frame, peer::link_news, dial_due, first_packet_due, packets_due>>;

/// The pause before a dial doubles with each loss, and ends with a link that has carried frames.
constexpr milliseconds first_pause{25};
constexpr milliseconds longest_pause{500};
/// CAF ignores a handshake from a peer that it believes linked, and says nothing.
constexpr std::chrono::seconds first_packet_time{10};

/// All that goes when a link does.
struct traffic {
  peer::multiplexer frames;
  bool is_dialling = false;
  std::optional<std::uint64_t> link;
  /// The other node's network, known from its first packet.
  frame_receiver remote;
};

struct known_node {
  std::optional<config::host_port> address;
  milliseconds pause{};
  cluster::time_point next_dial;
  traffic current;
};

class peer_network {
public:
  peer_network(whole_network::pointer self, peer_network_settings settings)
      : self_(self), settings_(std::move(settings)) {
    // What was sent to these while there was no network is gone too.
    for (const std::string& node : std::exchange(*settings_.cut_off, {})) {
      announce_loss(node);
    }
    if (settings_.listener) {
      switchboard_.emplace(peer::switchboard_settings{
          settings_.cluster, settings_.node, settings_.listener->socket.get(), settings_.tls,
          [network = whole_network(self)](peer::link_news news) {
            caf::anon_send(network, std::move(news));
          }});
    }
  }
  peer_network(const peer_network&) = delete;
  peer_network& operator=(const peer_network&) = delete;

  ~peer_network() {
    for (const auto& [node, known] : nodes_) {
      announce_loss(node);
      settings_.cut_off->push_back(node);
    }
  }

  void handle(send_to_peer order) {
    if (order.node == settings_.node) {
      deliver(order.node, order.to, std::move(order.bytes));
      return;
    }
    known_node& known = nodes_[order.node];
    traffic& current = known.current;
    const std::size_t size = order.bytes.size();
    if (!current.frames.push(static_cast<std::uint8_t>(order.to), std::move(order.bytes))) {
      lose(order.node,
           fmt::format("{} bytes were waiting for it and {} more came, over the limit of {}",
                       current.frames.waiting_bytes(), size,
                       peer::multiplexer::waiting_limit_bytes));
    } else if (current.link) {
      send_packets_soon();
    } else if (!std::exchange(current.is_dialling, true)) {
      self_->scheduled_send(self_, std::max(known.next_dial, now()), dial_due{order.node});
    }
  }

  void handle(const view_changed& news) {
    std::erase_if(nodes_, [&](const auto& entry) {
      const traffic& current = entry.second.current;
      return !current.link && !current.is_dialling && news.view->find_node(entry.first) == nullptr;
    });
    for (const cluster::node_view& node : news.view->nodes) {
      if (node.name() != settings_.node) {
        nodes_[node.name()].address = node.status.settings.address;
      }
    }
  }

  void handle(const dial_due& due) {
    const known_node& known = nodes_[due.node];
    if (!known.current.is_dialling) {
      return;
    }
    if (switchboard_ && known.address) {
      switchboard_->dial(due.node, *known.address);
    } else {
      lose(due.node, {});
    }
  }

  void handle(const peer::link_news& news) {
    std::visit([this](const auto& details) { hear(details); }, news);
  }

  void handle(const wire::frame& bytes) {
    std::optional<wire::peer_packet> packet;
    auto sender = std::ranges::find_if(nodes_, [&](const auto& entry) {
      return entry.second.current.remote && entry.second.current.remote == self_->current_sender();
    });
    try {
      packet = wire::decode_packet(bytes);
      // The packets of a link that has been given up may still be arriving.
      sender = std::ranges::find_if(nodes_, [&](const auto& entry) {
        return packet && entry.second.current.link == packet->link;
      });
      if (sender != nodes_.end()) {
        receive(sender->first, sender->second, std::move(*packet));
      }
    } catch (const wire::wire_error& error) {
      if (sender != nodes_.end()) {
        lose(sender->first, error.what());
      }
    }
  }

  void handle(const first_packet_due& due) {
    const traffic& current = nodes_[due.node].current;
    if (current.link == due.link && !current.remote) {
      lose(due.node, fmt::format("its actors did not answer in {} s", first_packet_time.count()));
    }
  }

  void handle(packets_due /*tick*/) {
    are_packets_due_ = false;
    for (auto& [node, known] : nodes_) {
      if (known.current.remote) {
        while (std::optional<wire::peer_packet> packet = known.current.frames.next_packet()) {
          transmit(known.current, std::move(*packet));
        }
      }
    }
  }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void hear(const peer::link_opened& news) {
    traffic& current = nodes_[news.node].current;
    current.is_dialling = false;
    current.link = news.link;
    self_->delayed_send(self_, first_packet_time, first_packet_due{news.node, news.link});
    if (news.has_dialled) {
      greet_on_socket(whole_network(self_), std::move(*news.socket),
                      wire::encode_packet({.link = news.link}));
    } else {
      offer_on_socket(whole_network(self_), std::move(*news.socket));
    }
  }

  void hear(const peer::link_closed& news) {
    if (nodes_[news.node].current.link == news.link) {
      lose(news.node, news.reason);
    }
  }

  void hear(const peer::dial_failed& news) {
    if (nodes_[news.node].current.is_dialling) {
      lose(news.node, {});
    }
  }

  void hear(const peer::peer_refused& news) const {
    settings_.recorder.send(record_event{{"peer_refused", news.subject, news.message}});
  }

  void receive(const std::string& node, known_node& known, wire::peer_packet packet) {
    traffic& current = known.current;
    if (!current.remote) {
      current.remote = caf::actor_cast<frame_receiver>(self_->current_sender());
      transmit(current, {});
    }
    for (peer::multiplexer::arrival& whole : current.frames.receive(std::move(packet))) {
      known.pause = {};
      deliver(node, channel{whole.channel}, std::move(whole.bytes));
    }
    send_packets_soon();
  }

  void transmit(const traffic& current, wire::peer_packet packet) {
    packet.link = *current.link;
    self_->send(current.remote, wire::encode_packet(std::move(packet)));
  }

  /// After what is in the mailbox, so that a burst of frames makes one packet.
  void send_packets_soon() {
    if (!std::exchange(are_packets_due_, true)) {
      self_->send(self_, packets_due{});
    }
  }

  void deliver(const std::string& node, channel to, wire::frame bytes) const {
    if (const auto found = settings_.listeners.find(to); found != settings_.listeners.end()) {
      found->second.send(peer_frame{node, std::move(bytes)});
    }
  }

  void lose(const std::string& node, const std::string& reason) {
    known_node& known = nodes_[node];
    if (const std::optional<std::uint64_t> link = known.current.link) {
      switchboard_->hang_up(node, *link);
      settings_.recorder.send(record_event{
          {"link_lost", node, fmt::format("lost the link to node {}: {}", node, reason)}});
    }
    known.current = {};
    known.pause = std::clamp(2 * known.pause, first_pause, longest_pause);
    known.next_dial = now() + known.pause;
    announce_loss(node);
  }

  void announce_loss(const std::string& node) const {
    for (const auto& [to, listener] : settings_.listeners) {
      listener.send(peer_lost{node});
    }
  }

  whole_network::pointer self_;
  peer_network_settings settings_;
  std::map<std::string, known_node> nodes_;
  bool are_packets_due_ = false;
  std::optional<peer::switchboard> switchboard_;
};

} // namespace

peer_network_actor spawn_peer_network(caf::actor_system& system, peer_network_settings settings) {
  return spawn_actor<whole_network, peer_network>(system, std::move(settings));
}

} // namespace troupe::actors
