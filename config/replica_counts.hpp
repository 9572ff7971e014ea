#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/endpoint_settings.hpp"

// An endpoint's counts, whether it has `replicas` or is split into `prefill` and `decode`.

namespace troupe::config {

inline constexpr std::uint32_t max_replicas = 256;

/// Reads `N` or `MIN:MAX`, neither below `lowest`. Throws `config_error`.
replica_range parse_replica_range(std::string_view text, std::uint32_t lowest);
/// Unlike `parse_replicas` it takes 0, since decoders can do without.
replica_range parse_prefill_replicas(std::string_view text);

/// Also sets `replicas` to the sum, so that a release that knows no roles keeps as many running.
void set_split(endpoint_settings& endpoint, split_replicas split);

std::uint32_t wanted_prefillers(const endpoint_settings& endpoint);
/// Those that run requests: every replica of an endpoint that is not split.
std::uint32_t wanted_decoders(const endpoint_settings& endpoint);
std::uint32_t most_decoders(const endpoint_settings& endpoint);

/// `3` or `2:8`.
std::string to_string(replica_range range);
/// `prefill 1 and decode 2:8`.
std::string to_string(const split_replicas& split);

} // namespace troupe::config
