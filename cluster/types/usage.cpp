#include "cluster/types/usage.hpp"

#include <utility>

namespace troupe::cluster {

usage_counts& usage_counts::operator+=(const usage_counts& more) {
  for_each_figure([](const char* /*name*/, auto& sum, auto part) { sum += part; }, *this, more);
  return *this;
}

std::optional<double> usage_counts::availability() const {
  const std::uint64_t judged = met_targets + misses();
  if (judged == 0) {
    return std::nullopt;
  }
  return static_cast<double>(met_targets) / static_cast<double>(judged);
}

void usage_row::settle(const endpoint_prices& prices) {
  const auto found = prices.find(key.endpoint);
  if (found == prices.end()) {
    return;
  }
  const work_cost cost = found->second.of(std::exchange(counts.unpriced, {}));
  counts.prefill_units += cost.prefill;
  counts.decode_units += cost.decode;
  counts.guaranteed_units += key.is_guaranteed ? cost.total() : 0;
}

bool usage_query::covers(const usage_key& key) const {
  return key.minute >= since && key.minute < until && (!tenant || *tenant == key.tenant) &&
         (!endpoint || *endpoint == key.endpoint);
}

usage_key usage_query::group_of(const usage_key& key) const {
  return {.minute = period_minutes > 0 ? key.minute - (key.minute % period_minutes) : 0,
          .tenant = by_tenant ? key.tenant : "",
          .endpoint = by_endpoint ? key.endpoint : ""};
}

} // namespace troupe::cluster
