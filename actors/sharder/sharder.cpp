#include "actors/sharder/sharder.hpp"

#include "actors/framework/spawn.hpp"

namespace troupe::actors {
namespace {

class sharder {
public:
  sharder(sharder_actor::pointer /*self*/, const sharder_settings& /*settings*/) {}

  void handle(const report_shard_loads& /*report*/) {}
  void handle(const view_changed& /*news*/) {}
  void handle(const peer_frame& /*news*/) {}
  void handle(const peer_lost& /*news*/) {}
};

} // namespace

sharder_actor spawn_sharder(caf::actor_system& system, sharder_settings settings) {
  return spawn_actor<sharder_actor, sharder>(system, std::move(settings));
}

} // namespace troupe::actors
