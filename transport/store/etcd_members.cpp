#include "transport/store/etcd_members.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "transport/files/durable_file.hpp"
#include "transport/store/record_store.hpp"

namespace troupe::transport::store {
namespace {

constexpr std::chrono::milliseconds member_change_time{2500};

struct etcd_member {
  std::uint64_t id = 0;
  std::string peer_url;
  /// One that was added later has no name until it has run.
  bool is_named = false;
  bool has_run = false;
};

[[noreturn]] void refuse_controllers(const store_site& site, std::string_view members) {
  throw store_error(fmt::format(
      "the config file's controllers ({}) are not the members of their etcd ({}); undo the edit, "
      "or "
      "take a backup first, remove the folder `etcd` from each controller's state and restore",
      member_list(site), members));
}

/// As the first other controller to answer knows them. A peer port answers even without a quorum.
std::vector<etcd_member> ask_for_members(const store_site& site, etcd_client& client) {
  std::vector<etcd_member> members;
  for (const config::node_settings& node : site.controllers()) {
    if (node.name == site.self.name) {
      continue;
    }
    const auto answer = nlohmann::json::parse(
        client.get(site.peer_url(node.address) + "/members").body, nullptr, false);
    if (!answer.is_array() || answer.empty()) {
      continue;
    }
    for (const nlohmann::json& each : answer) {
      members.push_back({each.at("id").get<std::uint64_t>(),
                         each.at("peerURLs").at(0).get<std::string>(), each.contains("name"),
                         each.contains("clientURLs")});
    }
    break;
  }
  return members;
}

/// This node's own may be missing, if its replacement was cut short.
void check_members(const store_site& site, const std::vector<etcd_member>& members) {
  std::set<std::string> wanted;
  for (const config::node_settings& node : site.controllers()) {
    wanted.insert(site.peer_url(node.address));
  }
  std::set<std::string> actual;
  for (const etcd_member& member : members) {
    actual.insert(member.peer_url);
  }
  const std::string listed = fmt::format("{}", fmt::join(actual, ","));
  actual.insert(site.peer_url(site.self.address));
  if (actual != wanted) {
    refuse_controllers(site, listed);
  }
}

etcd_entry enter_without_data(const store_site& site, etcd_client& client) {
  const std::vector<etcd_member> members = ask_for_members(site, client);
  if (members.empty()) {
    return etcd_entry::found_cluster;
  }
  check_members(site, members);
  const std::string url = site.peer_url(site.self.address);
  const auto own = std::ranges::find(members, url, &etcd_member::peer_url);
  if (own != members.end() && !own->has_run) {
    return own->is_named ? etcd_entry::found_cluster : etcd_entry::join_cluster;
  }
  const auto change = [&](const std::string& path, const nlohmann::json& request) {
    client.call(path, request, std::chrono::steady_clock::now() + member_change_time);
  };
  try {
    if (own != members.end()) {
      change("/v3/cluster/member/remove", {{"ID", std::to_string(own->id)}});
    }
    change("/v3/cluster/member/add", {{"peerURLs", nlohmann::json::array({url})}});
  } catch (const store_error& error) {
    throw store_error(fmt::format(
        "it has lost its data, and rejoins once all other controllers are up: {}", error.what()));
  }
  return etcd_entry::join_cluster;
}

} // namespace

std::string member_list(const store_site& site) {
  std::set<std::string> members;
  for (const config::node_settings& node : site.controllers()) {
    members.insert(node.name + "=" + site.peer_url(node.address));
  }
  return fmt::format("{}", fmt::join(members, ","));
}

etcd_entry prepare_member(const store_site& site, etcd_client& client) {
  // Once it has data, etcd ignores the members on its command line without a word.
  const std::filesystem::path record = site.etcd_folder() / "controllers";
  const std::string members = member_list(site);
  if (site.has_etcd_data()) {
    const auto bytes = read_file_if_any(record);
    if (bytes && !std::ranges::equal(*bytes, members)) {
      refuse_controllers(site, {bytes->data(), bytes->size()});
    }
    return etcd_entry::join_cluster;
  }
  const etcd_entry entry = enter_without_data(site, client);
  std::filesystem::create_directories(site.etcd_folder());
  std::filesystem::permissions(site.etcd_folder(), std::filesystem::perms::owner_all);
  replace_file(record, members);
  return entry;
}

} // namespace troupe::transport::store
