#include "cluster/membership/status_change.hpp"

#include <algorithm>
#include <utility>

namespace troupe::cluster {
namespace {

/// What a router must not learn late, as it decides whether to use the replica for a transfer.
std::pair<bool, std::ptrdiff_t> fitness_to_send(const replica_view& replica) {
  const auto has_failed = [](const engine::kv_link_view& link) { return link.error.has_value(); };
  return {replica.role == replica_role::prefill && replica.load.prompt_tokens == 0,
          std::ranges::count_if(replica.kv.links, has_failed)};
}

/// Such requests may have to wake their endpoint.
bool has_homeless(const node_status& status) {
  return std::ranges::any_of(status.use, [](const endpoint_use& use) { return use.homeless > 0; });
}

} // namespace

bool differ_only_in_load(std::vector<replica_view> before, const std::vector<replica_view>& after) {
  for (std::size_t index = 0; index < std::min(before.size(), after.size()); ++index) {
    if (fitness_to_send(before[index]) != fitness_to_send(after[index])) {
      return false;
    }
    before[index].kv = after[index].kv;
    before[index].load = after[index].load;
    before[index].health = after[index].health;
    before[index].costs = after[index].costs;
    before[index].concurrency = after[index].concurrency;
  }
  return before == after;
}

status_change change_between(const node_status& before, const node_status& after) {
  if (before == after) {
    return status_change::none;
  }
  if (has_homeless(after) || !differ_only_in_load(before.replicas, after.replicas) ||
      !differ_only_in_load(before.followers, after.followers)) {
    return status_change::substance;
  }
  node_status rest = before;
  rest.replicas = after.replicas;
  rest.followers = after.followers;
  rest.use = after.use;
  rest.trials = after.trials;
  return rest == after ? status_change::load : status_change::substance;
}

std::chrono::milliseconds load_delay(std::size_t nodes) {
  return std::chrono::milliseconds(std::max<std::size_t>(20, 5 * nodes));
}

} // namespace troupe::cluster
