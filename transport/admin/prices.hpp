#pragma once

#include <optional>

#include "cluster/types/model_units.hpp"
#include "transport/admin/json_values.hpp"

// For this folder's sources only.

namespace troupe::transport::admin {

inline ordered_json describe_prices(const std::optional<cluster::price_list>& prices) {
  if (!prices) {
    return {};
  }
  return {{"uncached_input", prices->uncached_input},
          {"cached_input", prices->cached_input},
          {"output", prices->output},
          {"prefill_attention", prices->prefill_attention},
          {"decode_attention", prices->decode_attention},
          {"media", prices->media}};
}

} // namespace troupe::transport::admin
