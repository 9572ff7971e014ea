#include "transport/admin/shard_listing.hpp"

#include <fmt/core.h>

#include "transport/admin/json_values.hpp"

namespace troupe::transport::admin {
namespace {

template <class Entry, class Describe>
ordered_json shard_array(const std::vector<Entry>& entries, Describe describe) {
  ordered_json all = ordered_json::array();
  for (const Entry& entry : entries) {
    all.push_back(describe(entry));
  }
  return all;
}

ordered_json describe_shard_replicas(const std::vector<cluster::replica_id>& replicas) {
  return shard_array(replicas, [](const cluster::replica_id& id) { return to_string(id); });
}

/// As text, since many readers of JSON lose the low bits of a large number.
std::string describe_shard_key(cluster::shard_key key) {
  return fmt::format("{:016x}", static_cast<std::uint64_t>(key));
}

ordered_json describe_shard_site(const cluster::site_summary& summary) {
  return {{"id", to_string(summary.site.location.replica)},
          {"node", summary.site.location.node},
          {"rack", or_null(summary.site.rack)},
          {"tenants", summary.tenants},
          {"slices", summary.slices},
          {"key_share", summary.key_share},
          {"units_per_minute", summary.units_per_minute},
          {"capacity_units_per_minute", summary.site.units_per_minute}};
}

ordered_json describe_shard_tenant(const cluster::tenant_summary& summary) {
  return {{"tenant", or_null(summary.tenant)},
          {"subset", describe_shard_replicas(summary.subset)},
          {"racks", summary.racks},
          {"slices", summary.slices},
          {"units_per_minute", summary.units_per_minute}};
}

ordered_json describe_hot_slice(const cluster::hot_slice& slice) {
  return {{"tenant", or_null(slice.tenant)},
          {"first_key", describe_shard_key(slice.first)},
          {"last_key", describe_shard_key(slice.last)},
          {"owners", describe_shard_replicas(slice.owners)},
          {"units_per_minute", slice.units_per_minute}};
}

ordered_json describe_shards(const cluster::shard_summary& summary) {
  return {{"endpoint", summary.domain.endpoint},
          {"region", or_null(summary.domain.region)},
          {"generation", summary.generation},
          {"replicas", shard_array(summary.sites, describe_shard_site)},
          {"tenants", shard_array(summary.tenants, describe_shard_tenant)},
          {"hot_slices", shard_array(summary.hot_slices, describe_hot_slice)}};
}

} // namespace

std::string encode_shard_list(const std::vector<cluster::shard_summary>& summaries) {
  return array_of(summaries, describe_shards);
}

} // namespace troupe::transport::admin
