#include "tools/sim/policies/catalog.hpp"

#include "tools/sim/policies/instant_policy.hpp"

namespace troupe::tools::sim {
namespace {

/// Of two different replicas at random, the one with fewer open requests.
class p2c_policy final : public instant_policy {
public:
  using instant_policy::instant_policy;

private:
  std::size_t choose(engine::sequence_id /*id*/, std::span<const engine::token_id> /*prompt*/,
                     time_point /*now*/) override {
    if (replicas() == 1) {
      return 0;
    }
    const std::size_t first = draw_below(replicas());
    const std::size_t second = (first + 1 + draw_below(replicas() - 1)) % replicas();
    return open_requests()[second] < open_requests()[first] ? second : first;
  }
};

} // namespace

std::unique_ptr<policy> make_p2c(fleet_port& fleet, const fleet_settings& settings) {
  return std::make_unique<p2c_policy>(fleet, settings);
}

} // namespace troupe::tools::sim
