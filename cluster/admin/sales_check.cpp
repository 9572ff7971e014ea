#include "cluster/admin/sales_check.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cluster/placement/sold_capacity.hpp"
#include "cluster/types/admin_outcome.hpp"
#include "config/replica_counts.hpp"

namespace troupe::cluster {
namespace {

/// As in `search 100, ads 50`.
std::string buyers_of(const desired_state& state, const std::string& endpoint) {
  constexpr std::size_t most_listed = 10;
  std::vector<std::string> buyers;
  for (const auto& [tenant, units] : sales_of(state, endpoint)) {
    if (buyers.size() == most_listed) {
      buyers.emplace_back("and more");
      break;
    }
    buyers.push_back(fmt::format("{} {:g}", tenant, units));
  }
  return fmt::to_string(fmt::join(buyers, ", "));
}

void check_buyer(const config::tenant_settings& tenant, const std::string& endpoint,
                 const desired_state& before, const desired_state& after) {
  if (find_named(after.endpoints, endpoint) == nullptr) {
    if (find_named(before.endpoints, endpoint) == nullptr) {
      throw admin_error(
          admin_fault::conflict,
          fmt::format("Tenant {} cannot be sold units of endpoint '{}', as there is none of that "
                      "name; deploy it first.",
                      tenant.name, endpoint));
    }
    throw admin_error(
        admin_fault::conflict,
        fmt::format("Endpoint {} has {:g} model units a minute sold ({}); take them "
                    "back before deleting it.",
                    endpoint, sold_units(after, endpoint), buyers_of(after, endpoint)));
  }
  if (tenant.endpoints && std::ranges::count(*tenant.endpoints, endpoint) == 0) {
    throw admin_error(admin_fault::conflict,
                      fmt::format("Tenant {} would have units of endpoint {} provisioned, and not "
                                  "be allowed to use it; allow it, or take the units back.",
                                  tenant.name, endpoint));
  }
}

std::string words_for_limits(const config::endpoint_settings& settings, const sale_limits& limits,
                             double sold) {
  const std::uint32_t most = config::most_decoders(settings);
  const std::string by_maximum =
      fmt::format("its maximum of {} {}replica{} gives {:g}", most, settings.split ? "decode " : "",
                  most == 1 ? "" : "s", limits.by_maximum);
  if (sold <= limits.by_hardware + units_tolerance) {
    return by_maximum + "; raise the maximum";
  }
  return fmt::format(
      "{}the hardware gives {:g} (the nodes that are up and suit it, at {} core{} a replica and "
      "after other endpoints' sales); add a node",
      sold > limits.by_maximum + units_tolerance ? by_maximum + " and " : "", limits.by_hardware,
      limits.cores_per_replica, limits.cores_per_replica == 1 ? "" : "s");
}

void check_endpoint(const endpoint_record& endpoint, const desired_state& before,
                    const desired_state& after, const cluster_view& view) {
  const std::string& name = endpoint.settings.name;
  const endpoint_record* old = find_named(before.endpoints, name);
  const double sold = sold_units(after, name);
  const double sold_before = sold_units(before, name);
  if (sold == 0 || (old != nullptr && *old == endpoint && sold <= sold_before)) {
    return;
  }
  const sale_limits limits = sale_limits_of(endpoint, after, view);
  const double short_before =
      old == nullptr ? 0 : sold_before - sale_limits_of(*old, before, view).sellable();
  if (sold - limits.sellable() > std::max(short_before, 0.0) + units_tolerance) {
    throw admin_error(
        admin_fault::conflict,
        fmt::format("Endpoint {} would have {:g} model units a minute sold ({}), but {}, or sell "
                    "less.",
                    name, sold, buyers_of(after, name),
                    words_for_limits(endpoint.settings, limits, sold)));
  }
}

} // namespace

void check_sales(const desired_state& before, const desired_state& after,
                 const cluster_view& view) {
  for (const config::tenant_settings& tenant : after.tenants) {
    for (const auto& sale : tenant.provisioned) {
      check_buyer(tenant, sale.first, before, after);
    }
  }
  for (const endpoint_record& endpoint : after.endpoints) {
    check_endpoint(endpoint, before, after, view);
  }
}

} // namespace troupe::cluster
