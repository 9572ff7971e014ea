#pragma once

#include <cstdint>

#include "cluster/types/model_units.hpp"

namespace troupe::cluster {

/// Prices assume that this many streams share the fixed cost of each step.
inline constexpr double reference_streams = 32;
/// Of the price of an uncached token. A cached one takes no time, but it takes room.
inline constexpr double cached_price_share = 0.1;

/// Computing a prompt of which the first `cached` tokens are there already.
token_work prompt_work(std::uint64_t tokens, std::uint64_t cached);
/// Adding `tokens` to one sequence that has `context` so far.
token_work output_work(std::uint64_t context, std::uint64_t tokens);
/// 1,024 tokens in and 256 out. It sets the rate of exchange between replicas.
token_work typical_work();

/// Prices in seconds of a replica's time, for full steps of prompts and `streams` at once.
price_list seconds_on(const engine::step_costs& costs, double streams = reference_streams);
/// The prices in model units that make this replica the reference.
price_list units_on(const engine::step_costs& costs);
/// What a replica gets through at those prices.
double units_per_minute(const engine::step_costs& costs, const price_list& prices);

} // namespace troupe::cluster
