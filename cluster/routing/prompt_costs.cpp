#include "cluster/routing/prompt_costs.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

#include "engine/types/ids.hpp"

namespace troupe::cluster {
namespace {

struct usual_way {
  /// For the letters.
  double latency_seconds = 0;
  double bytes_per_second = 0;
};

/// By proximity: shared memory, then Ethernet at 10 and at 1 Gbit/s.
constexpr std::array<usual_way, 3> usual_ways{{{0.0002, 2e9}, {0.0005, 1e9}, {0.001, 1e8}}};

double seconds_to_move(std::uint64_t tokens, const transfer_way& way) {
  const usual_way& usual = usual_ways.at(static_cast<std::size_t>(way.distance));
  return usual.latency_seconds + (static_cast<double>(tokens) * way.bytes_per_token /
                                  way.bytes_per_second.value_or(usual.bytes_per_second));
}

} // namespace

std::optional<double> prompt_costs::by_prefill(const prompt_standing& sender,
                                               const transfer_way& way) const {
  if (uncached() < least_split_tokens) {
    return std::nullopt;
  }
  const double moving = seconds_to_move(uncached(), way);
  const auto work = static_cast<double>(sender.queued_tokens + tokens_ - sender.cached_tokens);
  const double cost = (work * sender.seconds_per_token) + moving;
  // A prefill replica that stands idle is there for this, even if it is the slower of the two.
  // A guess at the link does not rule it out, or the link would never be measured.
  const bool is_spare =
      sender.queued_tokens == 0 && (!way.bytes_per_second || moving < own_time(uncached()));
  return cost < alone() || is_spare ? std::optional(cost) : std::nullopt;
}

std::optional<double> prompt_costs::by_prefix(const prompt_standing& sender,
                                              const transfer_way& way) const {
  if (sender.cached_tokens < receiver_.cached_tokens + engine::block_tokens) {
    return std::nullopt;
  }
  const std::uint64_t gained = sender.cached_tokens - receiver_.cached_tokens;
  const double moving = seconds_to_move(gained, way);
  if (moving >= own_time(gained)) {
    return std::nullopt;
  }
  return moving + compute(uncached() - gained);
}

double prompt_costs::compute(std::uint64_t tokens) const {
  return own_time(receiver_.queued_tokens +
                  (tokens * (1 + std::max<std::uint64_t>(receiver_.streams, 1))));
}

double prompt_costs::own_time(std::uint64_t tokens) const {
  return static_cast<double>(tokens) * receiver_.seconds_per_token;
}

} // namespace troupe::cluster
