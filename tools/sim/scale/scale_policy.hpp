#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

namespace troupe::tools::sim {

/// One kind of replica, and the bounds that every policy keeps to.
struct scale_setting {
  /// A replica works on this many requests at once, and each takes a second.
  static constexpr double slots = 8;

  std::uint32_t peak_replicas = 100;
  std::uint32_t start_seconds = 60;
  /// A request that would be answered later than this is refused.
  double deadline_seconds = 5;
  std::uint32_t least_replicas = 1;
  /// The share of a replica's slots at which the peers aim.
  double peer_utilization = 0.7;

  [[nodiscard]] std::uint32_t most_replicas() const { return 4 * peak_replicas; }
};

/// What a policy is shown of the second that has just ended.
struct second_seen {
  std::int64_t second = 0;
  /// Requests. Each that is served is also one in flight.
  double arrived = 0;
  double served = 0;
  double waiting = 0;
  std::uint32_t ready = 0;
  /// With those that are starting.
  std::uint32_t replicas = 0;
};

class scale_policy {
public:
  scale_policy() = default;
  scale_policy(const scale_policy&) = delete;
  scale_policy& operator=(const scale_policy&) = delete;
  virtual ~scale_policy() = default;

  /// The replicas that it wants from now on.
  virtual double decide(const second_seen& seen) = 0;
};

using scale_policy_maker = std::unique_ptr<scale_policy>(const scale_setting& setting,
                                                         std::uint32_t first_replicas);

scale_policy_maker make_troupe_scaler, make_apa, make_hpa, make_knative, make_ray, make_static;

struct named_scale_policy {
  std::string_view name;
  scale_policy_maker* make = nullptr;
};

inline constexpr std::array<named_scale_policy, 6> scale_policies{{{"troupe", make_troupe_scaler},
                                                                   {"apa", make_apa},
                                                                   {"hpa", make_hpa},
                                                                   {"knative", make_knative},
                                                                   {"ray", make_ray},
                                                                   {"static", make_static}}};

} // namespace troupe::tools::sim
