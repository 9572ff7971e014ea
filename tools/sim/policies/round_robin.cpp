#include "tools/sim/policies/catalog.hpp"

#include "tools/sim/policies/instant_policy.hpp"

namespace troupe::tools::sim {
namespace {

class round_robin_policy final : public instant_policy {
public:
  using instant_policy::instant_policy;

private:
  std::size_t choose(engine::sequence_id /*id*/, std::span<const engine::token_id> /*prompt*/,
                     time_point /*now*/) override {
    return turns_++ % replicas();
  }

  std::size_t turns_ = 0;
};

} // namespace

std::unique_ptr<policy> make_round_robin(fleet_port& fleet, const fleet_settings& settings) {
  return std::make_unique<round_robin_policy>(fleet, settings);
}

} // namespace troupe::tools::sim
