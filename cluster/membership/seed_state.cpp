#include "cluster/membership/seed_state.hpp"

#include <algorithm>

namespace troupe::cluster {
namespace {

template <class Settings>
void add_differences(const std::string& kind, const std::vector<Settings>& left,
                     const std::vector<Settings>& right, std::vector<std::string>& found) {
  for (const Settings& each : left) {
    const Settings* other = find_named(right, each.name);
    if (other == nullptr || *other != each) {
      found.push_back(kind + " " + each.name);
    }
  }
  for (const Settings& each : right) {
    if (find_named(left, each.name) == nullptr) {
      found.push_back(kind + " " + each.name);
    }
  }
}

std::vector<config::endpoint_settings> endpoint_settings_of(const desired_state& state) {
  std::vector<config::endpoint_settings> all;
  all.reserve(state.endpoints.size());
  for (const endpoint_record& each : state.endpoints) {
    all.push_back(each.settings);
  }
  return all;
}

} // namespace

desired_state seed_state(const config::cluster_settings& file) {
  desired_state state{.version = 1, .tenants = file.tenants};
  for (const config::node_settings& node : file.nodes) {
    state.nodes.push_back({node});
  }
  for (const config::endpoint_settings& endpoint : file.endpoints) {
    state.endpoints.push_back({endpoint, state.version, state.version});
  }
  const auto name_of = [](const auto& record) -> const std::string& {
    return record.settings.name;
  };
  std::ranges::sort(state.nodes, {}, name_of);
  std::ranges::sort(state.endpoints, {}, name_of);
  std::ranges::sort(state.tenants, {}, &config::tenant_settings::name);
  return state;
}

std::vector<std::string> disagreements(const desired_state& seed, const desired_state& stored) {
  std::vector<std::string> found;
  add_differences("endpoint", endpoint_settings_of(seed), endpoint_settings_of(stored), found);
  add_differences("tenant", seed.tenants, stored.tenants, found);
  return found;
}

} // namespace troupe::cluster
