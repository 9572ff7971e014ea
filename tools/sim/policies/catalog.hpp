#pragma once

#include <array>
#include <string_view>

#include "tools/sim/policies/policy.hpp"

namespace troupe::tools::sim {

/// One line for each policy: its name, its maker and `has_ingresses`. The first is the default.
#define TROUPE_ROUTING_POLICIES(POLICY)          \
  POLICY("troupe", make_troupe, true)            \
  POLICY("round-robin", make_round_robin, false) \
  POLICY("p2c", make_p2c, false)                 \
  POLICY("dynamo", make_dynamo, false)           \
  POLICY("sglang", make_sglang, false)           \
  POLICY("llm-d", make_llm_d, false)

// NOLINTNEXTLINE(bugprone-macro-parentheses): `maker` is a declarator.
#define TROUPE_DECLARE_POLICY(name, maker, has_ingresses) policy_maker maker;
TROUPE_ROUTING_POLICIES(TROUPE_DECLARE_POLICY)
#undef TROUPE_DECLARE_POLICY

struct named_policy {
  std::string_view name;
  policy_maker* make = nullptr;
  /// Otherwise it is one router that sees all requests, whatever `ingresses` says.
  bool has_ingresses = false;
};

#define TROUPE_NAME_POLICY(name, maker, has_ingresses) named_policy{name, maker, has_ingresses},
inline constexpr std::array policies{TROUPE_ROUTING_POLICIES(TROUPE_NAME_POLICY)};
#undef TROUPE_NAME_POLICY

} // namespace troupe::tools::sim
