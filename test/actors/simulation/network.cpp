#include "test/actors/simulation/network.hpp"

#include <algorithm>
#include <vector>

#include "actors/framework/spawn.hpp"
#include "transport/wire/relay_messages.hpp"

namespace troupe::test::simulation {

struct frame_arrived {
  actors::channel to{};
  actors::peer_frame news;
};

} // namespace troupe::test::simulation

TROUPE_LOCAL_MESSAGE(troupe::test::simulation::frame_arrived)

namespace troupe::test::simulation {
namespace {

constexpr duration link_silence_limit = 4s;
constexpr duration link_heartbeat = 500ms;

/// Frames pass through its mailbox both ways, so that killing it loses what the real one would.
class network_stand_in {
public:
  using handle_type =
      actors::peer_network_actor::extend_with<actors::accepts<frame_arrived, actors::peer_lost>>;

  struct wiring {
    network& links;
    actors::peer_network_settings node;
  };

  network_stand_in(handle_type::pointer self, wiring given)
      : links_(given.links), settings_(std::move(given.node)) {
    for (const std::string& peer : std::exchange(*settings_.cut_off, {})) {
      handle(actors::peer_lost{peer});
    }
    const handle_type own(self);
    links_.attach(
        settings_.node,
        {[own](const std::string& sender, actors::channel to, network::frame bytes) {
           caf::anon_send(own, frame_arrived{to, {sender, std::move(bytes)}});
         },
         [own](const std::string& peer) { caf::anon_send(own, actors::peer_lost{peer}); }});
  }
  network_stand_in(const network_stand_in&) = delete;
  network_stand_in& operator=(const network_stand_in&) = delete;

  ~network_stand_in() {
    links_.detach(settings_.node);
    for (const std::string& peer : peers_) {
      handle(actors::peer_lost{peer});
      settings_.cut_off->push_back(peer);
    }
  }

  void handle(actors::send_to_peer order) {
    if (order.node == settings_.node) {
      settings_.listeners.at(order.to).send(actors::peer_frame{order.node, std::move(order.bytes)});
    } else {
      peers_.insert(order.node);
      links_.send(settings_.node, order.node, order.to, std::move(order.bytes));
    }
  }

  void handle(const actors::view_changed& /*news*/) {}

  void handle(frame_arrived arrival) {
    peers_.insert(arrival.news.node);
    settings_.listeners.at(arrival.to).send(std::move(arrival.news));
  }

  void handle(const actors::peer_lost& news) const {
    for (const auto& [to, listener] : settings_.listeners) {
      listener.send(news);
    }
  }

private:
  network& links_;
  actors::peer_network_settings settings_;
  std::set<std::string> peers_;
};

bool is_of_a_session(actors::channel to, const network::frame& bytes) {
  return to == actors::channel::relay && !std::holds_alternative<cluster::quarantine_list>(
                                             transport::wire::decode_relay(bytes).value());
}

} // namespace

network::network(timeline& time) : time_(time) {
  watch_for_silence();
}

actors::peer_network_actor network::spawn(caf::actor_system& system,
                                          actors::peer_network_settings settings) {
  return actors::spawn_actor<network_stand_in::handle_type, network_stand_in>(
      system, network_stand_in::wiring{*this, std::move(settings)});
}

void network::attach(const std::string& node, port way_in) {
  ports_[node] = std::move(way_in);
}

void network::detach(const std::string& node) {
  for (const auto& [key, end] : std::map(ends_)) {
    if (key.first == node) {
      close(key);
    }
  }
  ports_.erase(node);
}

void network::send(const std::string& sender, const std::string& receiver, actors::channel to,
                   frame bytes) {
  if (!ports_.contains(sender)) {
    return;
  }
  if (is_of_a_session(to, bytes)) {
    last_relayed_ = time_.now();
  }
  const auto found = ends_.find({sender, receiver});
  const link_end& near = found != ends_.end() ? *found->second : dial(sender, receiver);
  if (const std::shared_ptr<link_end> far = near.far.lock()) {
    time_point& due = far->last_due[to];
    due = std::max(due, time_.now() + delay_from(sender));
    post(far, due, [this, sender, receiver, to, bytes = std::move(bytes)]() mutable {
      ports_.at(receiver).deliver(sender, to, std::move(bytes));
    });
  }
}

void network::break_link(const std::string& left, const std::string& right) {
  close({left, right});
}

void network::cut(const std::string& left, const std::string& right) {
  cuts_.emplace(left, right);
  cuts_.emplace(right, left);
}

void network::mend(const std::string& left, const std::string& right) {
  cuts_.extract({left, right});
  cuts_.extract({right, left});
}

void network::set_frozen(const std::string& node, bool is_frozen) {
  if (is_frozen) {
    frozen_.insert(node);
  } else {
    frozen_.erase(node);
  }
}

network::link_end& network::dial(const std::string& caller, const std::string& called) {
  const auto near = std::make_shared<link_end>(link_end{caller, called});
  ends_[{caller, called}] = near;
  if (!ports_.contains(called) || frozen_.contains(called) || is_cut(*near)) {
    post(near, time_.now() + time_.between(1ms, 500ms), {});
    return *near;
  }
  close({called, caller});
  const auto far = std::make_shared<link_end>(link_end{called, caller, near});
  ends_[{called, caller}] = far;
  near->far = far;
  return *near;
}

void network::post(const std::shared_ptr<link_end>& end, time_point due,
                   std::function<void()> arrival) {
  end->incoming.emplace(due, std::move(arrival));
  time_.after(due - time_.now(), [this, place = std::weak_ptr(end)] { take_arrivals(place); });
}

void network::take_arrivals(const std::weak_ptr<link_end>& place) {
  const std::shared_ptr<link_end> end = place.lock();
  if (!end || is_cut(*end)) {
    return;
  }
  while (!end->incoming.empty() && end->incoming.begin()->first <= time_.now()) {
    const auto arrival = end->incoming.extract(end->incoming.begin());
    if (!arrival.mapped()) {
      close({end->node, end->peer});
      return;
    }
    arrival.mapped()();
  }
}

void network::close(const node_pair& key) {
  const auto closed = ends_.extract(key);
  if (!closed) {
    return;
  }
  link_end& end = *closed.mapped();
  ports_.at(end.node).lose(end.peer);
  if (const std::shared_ptr<link_end> far = std::exchange(end.far, {}).lock()) {
    far->far.reset();
    post(far, time_.now() + delay_from(end.node), {});
  }
}

void network::watch_for_silence() {
  for (const auto& [key, end] : std::map(ends_)) {
    take_arrivals(end);
    const bool is_silent = is_cut(*end) || frozen_.contains(end->peer);
    if (!frozen_.contains(end->node)) {
      end->silence = is_silent ? end->silence + link_heartbeat : duration::zero();
    }
    if (end->silence > link_silence_limit) {
      close(key);
    }
  }
  time_.after(link_heartbeat, [this] { watch_for_silence(); });
}

bool network::is_cut(const link_end& end) const {
  return !cuts_.empty() && cuts_.contains({end.node, end.peer});
}

duration network::delay_from(const std::string& sender) {
  return lags_[sender] + time_.between(50us, time_.one_in(50) ? 100ms : 3ms);
}

} // namespace troupe::test::simulation
