#include "actors/store_keeper/volatile_keeper.hpp"

#include "actors/framework/spawn.hpp"

namespace troupe::actors {
namespace {

class volatile_keeper {
public:
  volatile_keeper(store_keeper_actor::pointer /*self*/, volatile_keeper_settings settings)
      : settings_(std::move(settings)) {
    settings_.controller.send(leadership_won{.state = *settings_.state});
  }

  void handle(save_state order) const {
    *settings_.state = std::move(order.state);
    settings_.controller.send(state_saved{order.office});
  }

private:
  volatile_keeper_settings settings_;
};

} // namespace

store_keeper_actor spawn_volatile_keeper(caf::actor_system& system,
                                         volatile_keeper_settings settings) {
  return spawn_actor<store_keeper_actor, volatile_keeper>(system, std::move(settings));
}

} // namespace troupe::actors
