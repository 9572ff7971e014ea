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

/// A sender that lacks more of a prompt than the receiver may compute this many times as much.
constexpr std::uint64_t most_rework = 2;

} // namespace

double seconds_to_move(std::uint64_t tokens, const transfer_way& way) {
  const usual_way& usual = usual_ways.at(static_cast<std::size_t>(way.distance));
  return usual.latency_seconds + (static_cast<double>(tokens) * way.bytes_per_token /
                                  way.bytes_per_second.value_or(usual.bytes_per_second));
}

std::optional<double> prompt_costs::by_prefill(const prompt_standing& sender,
                                               const transfer_way& way) const {
  if (uncached() < least_split_tokens) {
    return std::nullopt;
  }
  const double moving = seconds_to_move(uncached(), way);
  const std::uint64_t work = tokens_ - sender.cached_tokens;
  const double cost =
      (static_cast<double>(sender.queued_tokens + work) * sender.seconds_per_token) + moving;
  // A prefill replica that stands idle is there for this, even if it is the slower of the two.
  // A guess at the link does not rule it out, or the link would never be measured.
  const bool is_spare = sender.queued_tokens == 0 && work <= most_rework * uncached() &&
                        (!way.bytes_per_second || moving < own_time(uncached()));
  return cost < alone() || is_spare ? std::optional(cost) : std::nullopt;
}

std::optional<double> prompt_costs::by_prefix(const prompt_standing& sender,
                                              const transfer_way& way) const {
  if (sender.ready_tokens < receiver_.cached_tokens + engine::block_tokens) {
    return std::nullopt;
  }
  const std::uint64_t gained = sender.ready_tokens - receiver_.cached_tokens;
  const double moving = seconds_to_move(gained, way);
  if (moving >= own_time(gained)) {
    return std::nullopt;
  }
  return moving + compute(uncached() - gained);
}

// The last token is never fetched.
std::uint64_t prompt_costs::least_to_ask(const prompt_standing& sender, bool is_planned) const {
  const std::uint64_t worthwhile = (tokens_ - sender.cached_tokens) / most_rework;
  return is_planned ? std::min(std::max(worthwhile, least_split_tokens), uncached()) - 1
                    : std::max(worthwhile, uncached() + least_split_tokens);
}

double prompt_costs::compute(std::uint64_t tokens) const {
  return own_time(receiver_.queued_tokens +
                  (tokens * (1 + std::max<std::uint64_t>(receiver_.streams, 1))));
}

double prompt_costs::own_time(std::uint64_t tokens) const {
  return static_cast<double>(tokens) * receiver_.seconds_per_token;
}

} // namespace troupe::cluster
