#include <catch2/catch.hpp>

#include "cluster/admin/older_nodes.hpp"
#include "cluster/admin/tenant_edits.hpp"
#include "cluster/membership/seed_state.hpp"
#include "cluster/types/state_format.hpp"
#include "cluster/types/tenant_keys.hpp"
#include "test/cluster/admin/leader_bench.hpp"

namespace troupe::cluster {
namespace {

/// Tenant `ads` has the key `k0`. Here a key stands for its own hash.
struct keyed_bench : leader_bench {
  const config::tenant_update in_file{{"ads", "k0"}};

  keyed_bench() { order(put_tenant{in_file}); }

  [[nodiscard]] std::string keys_at(std::int64_t now) const {
    const key_index index(state.tenants);
    std::string working;
    for (const char* key : {"k0", "k1", "k2", "k3"}) {
      working += index.tenant_of(key, now) != nullptr ? key : "";
    }
    return working;
  }

  std::string rotate(const std::string& name, const std::string& key, std::int64_t grace) {
    return order(rotate_key{{"ads", {name, key}, 1000}, grace});
  }
};

TEST_CASE_METHOD(keyed_bench, "a rotated key works for its grace, and a revoked one not at all") {
  CHECK(order(add_key{"ads", {"ci", "k1"}, 1000}) == "tenant ads has a new key ci");
  CHECK(rotate("ci", "k2", 60) == "tenant ads has its key ci rotated");
  CHECK(keys_at(1060) == "k0k1k2");
  CHECK(keys_at(1061) == "k0k2");
  SECTION("a grace of 0 does not rest on clocks") {
    rotate("ci", "k3", 0);
    CHECK(keys_at(900) == "k0k1k3");
  }
  SECTION("a grace can be cut short") {
    order(revoke_key{"ads", "ci", true});
    CHECK(keys_at(1000) == "k0k2");
  }
  SECTION("revoking ends the grace too") {
    CHECK(order(revoke_key{"ads", "ci"}) == "tenant ads has its key ci revoked");
    CHECK(keys_at(1000) == "k0");
    CHECK(format_of(state) == 1);
  }
}

TEST_CASE_METHOD(keyed_bench, "the file's key stays ended when the file is applied again") {
  const bool is_revoked = GENERATE(false, true);
  std::ignore = is_revoked ? order(revoke_key{"ads", "default"}) : rotate("default", "k1", 0);
  order(add_key{"ads", {"ci", "k2"}, 5000});
  CHECK(order(apply_settings{.tenants = {{in_file}}, .prune = true}) == "nothing to change");
  CHECK(keys_at(5000) == (is_revoked ? "k2" : "k1k2"));
  CHECK(order(put_tenant{{{"ads", "k3"}}}) == "tenant ads has a new key");
  CHECK(keys_at(5000) == "k2k3");
}

TEST_CASE_METHOD(keyed_bench, "keys are unique, and bounded in number") {
  order(put_tenant{{{"search", "k1"}}});
  CHECK_THAT(order(add_key{"ads", {"ci", "k1"}}), Catch::Contains("would have the same key"));
  CHECK_THAT(order(add_key{"ads", {"ci", "k0"}}), Catch::Contains("has had that key"));
  CHECK_THAT(order(add_key{"ads", {"default", "k2"}}), Catch::Contains("rotate it"));
  CHECK_THAT(rotate("ci", "k2", 0), Catch::Contains("no key 'ci', only default"));
  for (std::size_t count = 1; count < max_tenant_keys; ++count) {
    rotate("default", std::to_string(count), 60);
  }
  CHECK_THAT(rotate("default", "k2", 60), Catch::Contains("32 keys, which is the limit"));
  CHECK(order(add_key{"ads", {"ci", "k2"}, 2000}) == "tenant ads has a new key ci");
  CHECK(state.tenants[0].keys.size() == 3);
}

TEST_CASE_METHOD(keyed_bench, "a tenant keeps what a change does not mention") {
  const config::tenant_update terms{
      {"ads", "unused", {}, {{"chat", "later"}}, {.requests = 5}, {{"chat", 10}}},
      true,
      true,
      true,
      true};
  CHECK(order(put_tenant{terms}) ==
        "tenant ads may use chat, later; is limited to 5 requests a minute; has 10 model units a "
        "minute of chat provisioned");
  CHECK(order(put_tenant{in_file}) == "nothing to change");
  const config::tenant_settings& as_seeded = in_file;
  CHECK(disagreements({.endpoints = state.endpoints, .tenants = {as_seeded}}, state).empty());

  config::tenant_update cleared = in_file;
  cleared.mentions_limits = true;
  CHECK(order(put_tenant{cleared}) == "tenant ads has no limits");
  cleared.mentions_endpoints = true;
  cleared.endpoints.emplace();
  CHECK_THAT(order(put_tenant{cleared}), Catch::Contains("not be allowed to use it"));

  sell("ads", {});
  order(delete_endpoint{"chat"});
  CHECK(state.tenants[0].endpoints == terms.endpoints);
}

TEST_CASE_METHOD(keyed_bench, "nothing is asked for that a live node's release would ignore") {
  view.nodes[0].status.known_format = latest_format;
  const config::tenant_update limited{{.name = "ads", .limits = {.requests = 5}}};
  const state_command command = GENERATE_COPY(
      as<state_command>{}, put_tenant{limited}, apply_settings{.tenants = {{limited}}},
      put_endpoint{{.targets = {2}}}, rotate_key{}, revoke_key{},
      restore_backup{{.tenants = {static_cast<const config::tenant_settings&>(limited)}}});
  CHECK_FALSE(refusal_for_older_nodes(put_tenant{in_file}, view));
  CHECK_THAT(refusal_for_older_nodes(command, view).value().message,
             Catch::StartsWith("Node b runs an older release"));
  view.nodes[1].status.known_format = latest_format;
  CHECK_FALSE(refusal_for_older_nodes(command, view));
}

TEST_CASE_METHOD(keyed_bench, "a release of format 2 is asked for no runtime or address") {
  view.nodes[0].status.known_format = latest_format;
  view.nodes[1].status.known_format = 2;
  const state_command command = GENERATE(
      as<state_command>{}, put_endpoint{{.runtime = {.independent_rows = true}}},
      put_endpoint{{.model = "s3://models/forest"}}, apply_settings{.default_endpoint = "chat"});
  CHECK_FALSE(refusal_for_older_nodes(put_endpoint{{.targets = {2}}}, view));
  CHECK_THAT(refusal_for_older_nodes(command, view).value().message,
             Catch::Contains("knows nothing of runtimes"));
  view.nodes[1].status.known_format = latest_format;
  CHECK_FALSE(refusal_for_older_nodes(command, view));
}

} // namespace
} // namespace troupe::cluster
