#include "actors/store_keeper/store_keeper.hpp"

#include <vector>

#include <catch2/catch.hpp>

#include "actors/framework/spawn.hpp"
#include "test/actors/simulation/store.hpp"
#include "test/actors/simulation/virtual_system.hpp"

namespace troupe::test::simulation {
namespace {

/// Plays a controller that is slow to act on what its keeper says.
class office_log {
public:
  office_log(actors::store_client::pointer /*self*/, std::vector<actors::office_number>* won)
      : won_(won) {}

  void handle(const actors::leadership_won& news) const { won_->push_back(news.office); }
  void handle(actors::state_saved /*news*/) const {}
  void handle(const actors::leadership_lost& /*news*/) const {}

private:
  std::vector<actors::office_number>* won_;
};

TEST_CASE("a save from an office that was lost is not made in the next one") {
  timeline time(1);
  store records(time);
  virtual_system node;
  std::vector<actors::office_number> won;
  const auto controller = actors::spawn_actor<actors::store_client, office_log>(node.system, &won);
  const auto keeper = actors::spawn_store_keeper(
      node.system, {.open = [&] { return transport::store::opened_store{records.open("n0")}; },
                    .controller = actors::address<actors::store_client>(controller),
                    .store_blocks = false});
  const auto save = [&](actors::office_number office, std::uint64_t version) {
    caf::anon_send(keeper, actors::save_state{office, {.version = version}});
    node.scheduler.run();
    return records.state().version;
  };
  node.scheduler.run();
  records.revoke_lease();
  CHECK(save(won.at(0), 1) == 0);
  node.scheduler.trigger_timeout();
  node.scheduler.run();

  CHECK(save(won.at(0), 1) == 0);
  CHECK(save(won.at(1), 2) == 2);

  actors::stop_actor(keeper);
  actors::stop_actor(controller);
  node.scheduler.run();
}

} // namespace
} // namespace troupe::test::simulation
