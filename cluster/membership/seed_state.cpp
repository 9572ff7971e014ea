#include "cluster/membership/seed_state.hpp"

#include <algorithm>

#include "cluster/types/media_pool.hpp"
#include "cluster/types/state_format.hpp"

namespace troupe::cluster {
namespace {

template <class Record>
const std::string& name_of(const Record& record) {
  return record.settings.name;
}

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
    if (!is_media_pool(each.settings.name)) {
      all.push_back(each.settings);
    }
  }
  return all;
}

/// The stored tenants, less what the file leaves open and `apply` would keep.
std::vector<config::tenant_settings> tenants_as_in_file(const desired_state& seed,
                                                        const desired_state& stored) {
  std::vector<config::tenant_settings> all = stored.tenants;
  for (config::tenant_settings& tenant : all) {
    if (const config::tenant_settings* written = find_named(seed.tenants, tenant.name)) {
      tenant.keys.clear();
      if (!written->endpoints) {
        tenant.endpoints.reset();
      }
      if (written->limits == config::tenant_limits{}) {
        tenant.limits = {};
      }
      if (written->provisioned.empty()) {
        tenant.provisioned.clear();
      }
    }
  }
  return all;
}

} // namespace

desired_state seed_state(const config::cluster_settings& file) {
  desired_state state{.version = 1, .tenants = file.tenants, .finalized_format = latest_format};
  for (const config::node_settings& node : file.nodes) {
    state.nodes.push_back({node});
  }
  for (const config::endpoint_settings& endpoint : file.endpoints) {
    state.endpoints.push_back({endpoint, state.version, state.version});
  }
  state.default_endpoint = file.default_endpoint.empty() && !file.endpoints.empty()
                               ? file.endpoints.front().name
                               : file.default_endpoint;
  std::ranges::sort(state.nodes, {}, name_of<node_record>);
  std::ranges::sort(state.endpoints, {}, name_of<endpoint_record>);
  std::ranges::sort(state.tenants, {}, &config::tenant_settings::name);
  return state;
}

std::optional<desired_state> recall_state(const desired_state& stored, const cluster_view& view) {
  const node_status* best = nullptr;
  for (const node_view& node : view.nodes) {
    if (node.state == node_state::joining && stored.version == 0) {
      return std::nullopt;
    }
    const std::uint64_t to_beat = best != nullptr ? best->state_version : stored.version;
    // A node of an older release remembers only what that release knows of.
    const bool knows_more = best != nullptr && node.status.state_version == to_beat &&
                            node.status.known_format > best->known_format;
    if (node.is_alive() && stored.is_untouched() &&
        (node.status.state_version > to_beat || knows_more)) {
      best = &node.status;
    }
  }
  if (best != nullptr && !best->remembered) {
    return std::nullopt;
  }
  desired_state state = best != nullptr ? best->remembered.value_or(stored) : stored;
  state.term = std::max(state.term, stored.term);
  state.version = std::max<std::uint64_t>(state.version, 1);
  state.recalled_version = best != nullptr ? state.version : state.recalled_version;
  return state;
}

bool enrol_live_nodes(desired_state& state, const cluster_view& view) {
  bool has_changed = false;
  for (const node_view& node : view.nodes) {
    if (!node.is_alive()) {
      continue;
    }
    auto place = std::ranges::lower_bound(state.nodes, node.name(), {}, name_of<node_record>);
    if (place == state.nodes.end() || place->settings.name != node.name()) {
      place = state.nodes.emplace(place);
    }
    config::node_settings settings = node.status.settings;
    if (settings.gpus && allowed_format(state) < gpu_format) {
      settings.gpus.reset();
    }
    if (place->settings != settings) {
      place->settings = std::move(settings);
      has_changed = true;
    }
  }
  return has_changed;
}

std::vector<std::string> disagreements(const desired_state& seed, const desired_state& stored) {
  std::vector<std::string> found;
  add_differences("endpoint", endpoint_settings_of(seed), endpoint_settings_of(stored), found);
  add_differences("tenant", seed.tenants, tenants_as_in_file(seed, stored), found);
  return found;
}

} // namespace troupe::cluster
