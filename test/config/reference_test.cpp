#include <fstream>
#include <regex>
#include <set>

#include <catch2/catch.hpp>

#include "config/keys.hpp"

namespace troupe::config {
namespace {

/// Those in the first column of the tables of keys below that heading of docs/config.md.
std::set<std::string> documented_keys(const std::string& heading) {
  std::ifstream page(TROUPE_SOURCE_DIR "/docs/config.md");
  const std::regex quoted("`([^`]+)`");
  std::set<std::string> keys;
  bool is_in_section = false;
  bool is_in_table = false;
  for (std::string line; std::getline(page, line);) {
    is_in_section = line.starts_with("## ") ? line == "## `" + heading + "`" : is_in_section;
    is_in_table = line.starts_with("| Key |") || (is_in_table && line.starts_with('|'));
    const std::string cell = is_in_section && is_in_table ? line.substr(0, line.find('|', 1)) : "";
    for (std::sregex_iterator key(cell.begin(), cell.end(), quoted), end; key != end; ++key) {
      keys.insert(key->str(1));
    }
  }
  return keys;
}

std::set<std::string> loaded_keys(const key_rules& rules) {
  std::set<std::string> keys;
  for (const key_rule& rule : rules) {
    keys.emplace(rule.name);
  }
  return keys;
}

TEST_CASE("the reference has just the keys that the loader takes") {
  cluster_settings cluster;
  node_settings node;
  endpoint_settings endpoint;
  tenant_update tenant;
  std::string variable;
  CHECK(documented_keys("[cluster]") == loaded_keys(cluster_keys(cluster, "/")));
  CHECK(documented_keys("[[nodes]]") == loaded_keys(node_keys(node)));
  CHECK(documented_keys("[[endpoints]]") == loaded_keys(endpoint_keys(endpoint)));
  CHECK(documented_keys("[[tenants]]") == loaded_keys(tenant_keys(tenant, variable)));
}

} // namespace
} // namespace troupe::config
