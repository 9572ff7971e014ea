#include "actors/sharder/sharder.hpp"

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "cluster/sharding/shard_exchange.hpp"
#include "transport/wire/shard_messages.hpp"

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

class sharder {
public:
  sharder(sharder_actor::pointer self, sharder_settings settings)
      : self_(self), settings_(std::move(settings)), exchange_(settings_.board->read()) {}

  void handle(report_shard_loads report) {
    perform(exchange_.report(std::move(report.loads), now()));
  }

  void handle(const view_changed& news) { perform(exchange_.follow(*news.view, now())); }

  void handle(const peer_frame& news) {
    try {
      if (auto message = wire::decode_shards(news.bytes)) {
        perform(exchange_.receive(news.node, std::move(*message), now()));
      }
    } catch (const wire::wire_error& error) {
      spdlog::warn("cannot read the shards of node {}: {}", news.node, error.what());
    }
  }

  void handle(const peer_lost& news) { exchange_.lose(news.node); }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void perform(cluster::shard_effects effects) const {
    settings_.board->post(exchange_.plans());
    for (cluster::shard_effect& effect : effects) {
      std::visit([this](auto& details) { carry_out(std::move(details)); }, effect);
    }
  }

  void carry_out(const cluster::send_shard_message& effect) const {
    settings_.network.send(
        send_to_peer{effect.node, channel::shards, wire::encode_shards(effect.message)});
  }

  void carry_out(cluster::give_shard_plan effect) const {
    if (settings_.router) {
      settings_.router->send(shards_planned{std::move(effect.plan)});
    }
  }

  void carry_out(cluster::event event) const {
    settings_.recorder.send(record_event{std::move(event)});
  }

  sharder_actor::pointer self_;
  sharder_settings settings_;
  cluster::shard_exchange exchange_;
};

} // namespace

sharder_actor spawn_sharder(caf::actor_system& system, sharder_settings settings) {
  return spawn_actor<sharder_actor, sharder>(system, std::move(settings));
}

} // namespace troupe::actors
