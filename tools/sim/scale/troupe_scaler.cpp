#include "cluster/scaling/replica_scaler.hpp"
#include "tools/sim/scale/scale_policy.hpp"

namespace troupe::tools::sim {
namespace {

/// The scaler that the leader runs.
class troupe_scaler final : public scale_policy {
public:
  troupe_scaler(const scale_setting& setting, std::uint32_t first_replicas)
      : terms_{setting.least_replicas, setting.most_replicas(),
               static_cast<double>(setting.start_seconds)},
        scaler_(first_replicas) {}

  double decide(const second_seen& seen) override {
    scaler_.step({.load = seen.arrived / scale_setting::slots,
                  .backlog_seconds = seen.waiting / scale_setting::slots,
                  .is_active = seen.arrived + seen.served + seen.waiting > 0},
                 terms_, seen.second);
    return scaler_.count();
  }

private:
  cluster::scale_terms terms_;
  cluster::replica_scaler scaler_;
};

} // namespace

std::unique_ptr<scale_policy> make_troupe_scaler(const scale_setting& setting,
                                                 std::uint32_t first_replicas) {
  return std::make_unique<troupe_scaler>(setting, first_replicas);
}

} // namespace troupe::tools::sim
