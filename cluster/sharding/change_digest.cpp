#include "cluster/sharding/change_digest.hpp"

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace troupe::cluster {
namespace {

struct counted_change {
  std::uint32_t shard_changes::*count;
  std::string_view noun;
  std::string_view verb;
};

constexpr std::array<counted_change, 10> counted_changes{{
    {&shard_changes::sites_joined, "replica", "joined"},
    {&shard_changes::sites_left, "replica", "left"},
    {&shard_changes::subsets_grown, "subset", "grew"},
    {&shard_changes::subsets_shrunk, "subset", "shrank"},
    {&shard_changes::reassigned, "slice", "reassigned"},
    {&shard_changes::moved, "slice", "moved"},
    {&shard_changes::replicated, "slice", "replicated"},
    {&shard_changes::dereplicated, "slice", "de-replicated"},
    {&shard_changes::split, "slice", "split"},
    {&shard_changes::merged, "slice", "merged"},
}};

} // namespace

void change_digest::add(std::uint64_t generation, const shard_changes& changes) {
  if (!changes.has_new_owners()) {
    return;
  }
  if (plans_++ == 0) {
    sum_ = {.peak_before = changes.peak_before};
    first_generation_ = generation;
  }
  last_generation_ = generation;
  for (const counted_change& each : counted_changes) {
    sum_.*each.count += changes.*each.count;
  }
  sum_.load_moved += changes.load_moved;
  sum_.peak_after = changes.peak_after;
}

std::optional<event> change_digest::take(const shard_domain& domain, time_point now) {
  if (plans_ == 0 || now < next_event_) {
    return std::nullopt;
  }
  std::vector<std::string> deeds;
  for (const auto& [member, noun, verb] : counted_changes) {
    if (const std::uint32_t count = sum_.*member; count > 0) {
      deeds.push_back(fmt::format("{} {}{} {}", count, noun, count == 1 ? "" : "s", verb));
    }
  }
  const std::string plans =
      plans_ == 1 ? fmt::format("plan {}", last_generation_)
                  : fmt::format("plans {} to {}", first_generation_, last_generation_);
  const std::string place = domain.region.empty() ? "" : " in " + domain.region;
  plans_ = 0;
  next_event_ = now + interval;
  return event{"shards_changed", domain.endpoint,
               fmt::format("shard {} of {}{}: {}; {:.0f}% of the load changed owners, and the "
                           "busiest replica's went from {:.0f}% to {:.0f}% of its speed",
                           plans, domain.endpoint, place, fmt::join(deeds, ", "),
                           100 * sum_.load_moved, 100 * sum_.peak_before, 100 * sum_.peak_after)};
}

} // namespace troupe::cluster
