#pragma once

#include <array>
#include <string_view>

#include "tools/sim/policies/policy.hpp"

namespace troupe::tools::sim {

policy_maker make_troupe;
policy_maker make_round_robin;
policy_maker make_p2c;
policy_maker make_dynamo;
policy_maker make_sglang;
policy_maker make_llm_d;

struct named_policy {
  std::string_view name;
  policy_maker* make = nullptr;
  /// Otherwise it is one router that sees all requests, whatever `ingresses` says.
  bool has_ingresses = false;
};

/// The first is the default.
inline constexpr std::array policies{
    named_policy{"troupe", make_troupe, true},
    named_policy{"round-robin", make_round_robin},
    named_policy{"p2c", make_p2c},
    named_policy{"dynamo", make_dynamo},
    named_policy{"sglang", make_sglang},
    named_policy{"llm-d", make_llm_d},
};

} // namespace troupe::tools::sim
