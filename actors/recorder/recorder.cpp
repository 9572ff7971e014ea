#include "actors/recorder/recorder.hpp"

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"

namespace troupe::actors {
namespace {

class recorder {
public:
  recorder(recorder_actor::pointer /*self*/, recorder_settings /*settings*/) {}

  static void handle(const record_event& news) { spdlog::info("{}", news.event.message); }
};

} // namespace

recorder_actor spawn_recorder(caf::actor_system& system, recorder_settings settings) {
  return spawn_actor<recorder_actor, recorder>(system, settings);
}

} // namespace troupe::actors
