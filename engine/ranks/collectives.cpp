#include "engine/ranks/collectives.hpp"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "engine/model/digest.hpp"

namespace troupe::engine {

void sum_over_ranks(rank_group& group, std::span<float> values, std::vector<float>& scratch) {
  if (group.self.is_follower()) {
    group.links.front().steps->send(std::as_bytes(values));
    group.links.front().steps->receive(std::as_writable_bytes(values));
    return;
  }
  scratch.resize(std::max(scratch.size(), values.size()));
  const std::span part = std::span(scratch).first(values.size());
  for (rank_link& link : group.links) {
    link.steps->receive(std::as_writable_bytes(part));
    std::ranges::transform(values, part, values.begin(), std::plus{});
  }
  for (rank_link& link : group.links) {
    link.steps->send(std::as_bytes(values));
  }
}

pool_size agree_on_pool(rank_group& group, pool_size own) {
  return reduce(group, own, [](pool_size& least, const pool_size& next) {
    least = {std::min(least.blocks, next.blocks), std::min(least.max_context, next.max_context)};
  });
}

void agree_on_facts(rank_group& group, replica_facts& facts) {
  if (group.self.count == 1) {
    return;
  }
  struct summary {
    std::uint64_t weight_bytes = 0;
    std::uint64_t numerics = 0;
  };
  const std::span id = std::as_bytes(std::span(facts.numerics_id));
  const summary all =
      reduce(group, summary{facts.weight_bytes, digest_of(id, group.self.index).low},
             [](summary& sum, const summary& next) {
               sum = {sum.weight_bytes + next.weight_bytes, sum.numerics + next.numerics};
             });
  std::uint64_t if_alike = 0;
  for (std::uint32_t rank = 0; rank < group.self.count; ++rank) {
    if_alike += digest_of(id, rank).low;
  }
  facts.weight_bytes = all.weight_bytes;
  facts.numerics_id +=
      fmt::format("{}{}{}", ranks_mark, group.self.count,
                  all.numerics == if_alike ? "" : fmt::format("-mixed{:08x}", all.numerics >> 32U));
}

} // namespace troupe::engine
