#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/endpoint_settings.hpp"

// An endpoint's counts, whether it has `replicas`, `concurrency`, or `prefill` and `decode`.

namespace troupe::config {

inline constexpr std::uint32_t max_replicas = 256;
inline constexpr std::uint32_t max_concurrency = 1'000'000;

// These read `N` or `MIN:MAX`, and throw `config_error`.

/// Its minimum may be 0, but not its maximum.
replica_range parse_serving_range(std::string_view text, std::uint32_t highest);
/// Unlike `parse_replicas` it takes 0, since decoders can do without.
replica_range parse_prefill_replicas(std::string_view text);
replica_range parse_concurrency(std::string_view text);

/// Also sets `replicas` to the fewest and the most that any concurrency target could make of it.
void set_concurrency(endpoint_settings& endpoint, replica_range concurrency);

/// Also sets `replicas` to the sum, so that a release that knows no roles keeps as many running.
void set_split(endpoint_settings& endpoint, split_replicas split);

std::uint32_t wanted_prefillers(const endpoint_settings& endpoint);
/// Those that run requests: every replica of an endpoint that is not split.
std::uint32_t wanted_decoders(const endpoint_settings& endpoint);
std::uint32_t most_decoders(const endpoint_settings& endpoint);

/// `replicas 2:8`, `concurrency 16:256` or `prefill 1 and decode 2:8`.
std::string counts_text(const endpoint_settings& endpoint);
/// `3` or `2:8`.
std::string to_string(replica_range range);
/// `prefill 1 and decode 2:8`.
std::string to_string(const split_replicas& split);

} // namespace troupe::config
