#include "actors/kv_courier/kv_courier.hpp"

#include <algorithm>
#include <set>

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "transport/wire/kv_messages.hpp"

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

class kv_courier {
public:
  kv_courier(kv_courier_actor::pointer self, kv_courier_settings settings)
      : self_(self), settings_(std::move(settings)) {}

  void handle(const worker_arrived& news) {
    const std::string replica = to_string(news.replica);
    if (const auto known = residents_.find(replica); known != residents_.end()) {
      if (known->second.link == news.link) {
        return;
      }
      evict(replica);
    }
    residents_.emplace(replica, resident{news.link});
    self_->monitor(news.link);
  }

  void handle(post_letter order) {
    const std::string author = to_string(order.author);
    const engine::kv_peer& addressee = order.mail.peer;
    // One that is not listed yet can still write, but the answer will bounce.
    if (const auto found = residents_.find(author); found != residents_.end()) {
      found->second.partners.insert(addressee);
    }
    forward(addressee.node, {author, addressee.replica, std::move(order.mail.letter)});
  }

  void handle(const peer_frame& news) {
    try {
      if (auto parcel = wire::decode_kv(news.bytes)) {
        deliver(news.node, std::move(*parcel));
      }
    } catch (const wire::wire_error& error) {
      spdlog::warn("cannot read a letter from node {}: {}", news.node, error.what());
    }
  }

  void handle(const peer_lost& news) {
    for (auto& [replica, worker] : residents_) {
      for (const engine::kv_peer& partner : std::set(worker.partners)) {
        if (partner.node == news.node) {
          part(worker, partner);
        }
      }
    }
  }

  void handle_down(const caf::down_msg& down) {
    const auto found = std::ranges::find(
        residents_, down.source, [](const auto& entry) { return entry.second.link.address(); });
    if (found != residents_.end()) {
      evict(std::string(found->first));
    }
  }

private:
  struct resident {
    worker_link_actor link;
    std::set<engine::kv_peer> partners;
  };

  void forward(const std::string& node, wire::kv_parcel parcel) {
    if (node == settings_.node) {
      deliver(node, std::move(parcel));
    } else {
      settings_.network.send(send_to_peer{node, channel::kv, wire::encode_kv(std::move(parcel))});
    }
  }

  void deliver(const std::string& node, wire::kv_parcel parcel) {
    const engine::kv_peer author{node, parcel.from};
    const auto found = residents_.find(parcel.to);
    if (found == residents_.end()) {
      if (parcel.letter) {
        forward(node, {parcel.to, parcel.from});
      }
    } else if (parcel.letter) {
      found->second.partners.insert(author);
      self_->send(found->second.link, letter_arrived{{author, std::move(*parcel.letter)}});
    } else {
      part(found->second, author);
    }
  }

  void part(resident& worker, const engine::kv_peer& partner) {
    if (worker.partners.erase(partner) > 0) {
      self_->send(worker.link, kv_peer_lost{partner});
    }
  }

  void evict(const std::string& replica) {
    const auto gone = residents_.extract(replica);
    for (const engine::kv_peer& partner : gone.mapped().partners) {
      forward(partner.node, {replica, partner.replica});
    }
  }

  kv_courier_actor::pointer self_;
  kv_courier_settings settings_;
  /// This node's replicas that have a worker, by id.
  std::map<std::string, resident> residents_;
};

} // namespace

kv_courier_actor spawn_kv_courier(caf::actor_system& system, kv_courier_settings settings) {
  return spawn_actor<kv_courier_actor, kv_courier>(system, std::move(settings));
}

} // namespace troupe::actors
