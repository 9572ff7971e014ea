#include <ctime>

#include <fmt/chrono.h>

#include "config/config_error.hpp"
#include "config/serve_settings.hpp"
#include "config/sha256.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/tenant_terms.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

/// The secret is alone on standard output, for `$(...)` to take.
void report_secret(const session& shell, const json& outcome, std::string_view key) {
  const std::string secret = text_at(outcome, key);
  if (shell.wants_json || secret.empty()) {
    shell.report(outcome);
    return;
  }
  remark(fmt::format("{}; the {} is shown only this once:", text_at(outcome, "message"), key));
  print(line{{secret}});
}

template <const collection& List>
void revoke(session& shell, const arguments& given) {
  const std::string name = given["NAME"];
  List.find(shell, name);
  shell.confirm(fmt::format("Delete {} {}, and lock out whoever uses it?", List.noun, name));
  shell.report(shell.api.send("DELETE", List.path(name), nullptr));
}

void tenants(session& shell, const arguments& /*given*/) {
  const json list = shell.api.get(all_tenants.path());
  const auto count_keys = [](const json& tenant) {
    const json& keys = at(tenant, "keys");
    return keys.is_array()
               ? fragment{std::to_string(keys.size()), keys.empty() ? tone::warning : tone::plain}
               : fragment{};
  };
  std::vector<column> columns = terms_columns(shell.api.get(all_endpoints.path()));
  columns.insert(columns.begin(),
                 {text_column("TENANT", "name"), {"KEYS", count_keys, alignment::right}});
  print_list(shell, list, std::move(columns), "tenants");
}

json key_to_set(const arguments& given) {
  const std::optional<std::string> variable = given.find("--key-env");
  if (!variable) {
    return json::object();
  }
  const std::optional<std::string> key = config::secret_from_environment(variable->c_str());
  if (!key) {
    throw config::config_error("--key-env takes the name of a variable that is set");
  }
  return {{"key_sha256", config::sha256_hex(*key)}};
}

void add_tenant(session& shell, const arguments& given) {
  const std::string name = given["NAME"];
  json body = key_to_set(given);
  body.update(terms_to_set(given, nullptr));
  const json existing = shell.api.get(all_tenants.path());
  if (!entries_with(existing, "name", name).empty()) {
    throw std::runtime_error(
        fmt::format("tenant {0} exists; `tenant rekey {0}` gives it a new key", name));
  }
  if (existing.empty()) {
    shell.confirm("With a first tenant, requests without a key are refused. Add it?");
  }
  report_secret(shell, shell.api.send("PUT", all_tenants.path(name), body), "key");
}

void set_tenant(session& shell, const arguments& given) {
  const std::string name = given["NAME"];
  const json terms = terms_to_set(given, all_tenants.find(shell, name));
  if (terms.empty()) {
    throw config::config_error("there is nothing to set; see `tenant set --help`");
  }
  shell.report(shell.api.send("PUT", all_tenants.path(name), terms));
}

void rekey_tenant(session& shell, const arguments& given) {
  const std::string name = given["NAME"];
  const json key = key_to_set(given);
  all_tenants.find(shell, name);
  shell.confirm(fmt::format("Replace the key of tenant {}? The old one stops working.", name));
  report_secret(shell, shell.api.send("PUT", all_tenants.path(name), key), "key");
}

/// Of an action on the keys of a tenant, which must exist.
std::string key_path(const session& shell, const arguments& given, std::string_view action) {
  all_tenants.find(shell, given["TENANT"]);
  return all_tenants.path(given["TENANT"], action);
}

void list_keys(session& shell, const arguments& given) {
  const auto end_time = [](const json& key) {
    const auto moment = static_cast<std::time_t>(number_at(key, "expires_at"));
    return fragment{moment == 0 ? "" : fmt::format("{:%F %T}", fmt::localtime(moment))};
  };
  print_list(shell, shell.api.get(key_path(shell, given, "keys")),
             {text_column("KEY", "name"), text_column("STATE", "state"), {"WORKS UNTIL", end_time}},
             "keys");
}

void add_key(session& shell, const arguments& given) {
  json body = key_to_set(given);
  body["name"] = given["NAME"];
  report_secret(shell, shell.api.send("POST", key_path(shell, given, "keys"), body), "key");
}

void rotate_key(session& shell, const arguments& given) {
  json body = key_to_set(given);
  body["name"] = given.find("NAME").value_or("default");
  body["grace"] = given.find("--grace").value_or("1h");
  const std::string path = key_path(shell, given, "rotate-key");
  shell.confirm(fmt::format("Rotate key {} of tenant {}? The old one stops working after {}.",
                            text_at(body, "name"), given["TENANT"], text_at(body, "grace")));
  report_secret(shell, shell.api.send("POST", path, body), "key");
}

void revoke_key(session& shell, const arguments& given) {
  const bool is_partial = given.has("--only-rotated");
  const std::string path = key_path(shell, given, "revoke-key");
  shell.confirm(fmt::format("Revoke {} {} of tenant {}, and lock out whoever uses it?",
                            is_partial ? "the rotated key" : "key", given["NAME"],
                            given["TENANT"]));
  shell.report(
      shell.api.send("POST", path, {{"name", given["NAME"]}, {"only_rotated", is_partial}}));
}

word_list key_names(const name_query& query) {
  const json keys = get_quickly(query.shell, all_tenants.path(query.given["TENANT"], "keys"));
  return names_in(entries_with(keys, "state", "current"), "name");
}

void tokens(session& shell, const arguments& /*given*/) {
  print_list(shell, shell.api.get(all_tokens.path()),
             {text_column("TOKEN", "name"), text_column("ROLE", "role")}, "named tokens");
}

void add_token(session& shell, const arguments& given) {
  const json body{{"name", given["NAME"]}, {"role", given["ROLE"]}};
  report_secret(shell, shell.api.send("POST", all_tokens.path(), body), "token");
}

word_list role_names(const name_query& /*query*/) {
  return {"read", "operate", "admin"};
}

} // namespace

std::vector<command> access_commands() {
  constexpr parameter tenant{"NAME", "The tenant", names_of<all_tenants>};
  constexpr parameter key_env{"--key-env VARIABLE", "Holds the key (default: one is made)"};
  constexpr parameter owner{"TENANT", "The tenant", names_of<all_tenants>};
  return {
      {"tenants", "List who may send requests, and on what terms", tenants},
      {"tenant add", "Add a tenant and print its key", add_tenant,
       with_terms_flags({{"NAME", "The new tenant"}, key_env})},
      {"tenant set", "Change a tenant's endpoints, limits or guarantees", set_tenant,
       with_terms_flags({tenant})},
      {"tenant rekey", "Replace a tenant's default key", rekey_tenant, {tenant, key_env}},
      {"tenant delete", "Remove a tenant", revoke<all_tenants>, {tenant}},
      {"keys", "List a tenant's keys", list_keys, {owner}},
      {"key add",
       "Give a tenant another key and print it",
       add_key,
       {owner, {"NAME", "What the key is called"}, key_env}},
      {"key rotate",
       "Replace a key, and let the old one work for a while",
       rotate_key,
       {owner,
        {"[NAME]", "The key (default: default)", key_names},
        {"--grace TIME", "How long the old one works, as in 0, 10m or 7d (default: 1h)"},
        key_env}},
      {"key revoke",
       "End a key at once",
       revoke_key,
       {owner,
        {"NAME", "The key", key_names},
        {"--only-rotated", "Only end the grace of those that it has replaced"}}},
      {"tokens", "List the admin tokens", tokens},
      {"token add",
       "Make an admin token and print it",
       add_token,
       {{"NAME", "What events call it"}, {"ROLE", "read, operate or admin", role_names}}},
      {"token delete",
       "Revoke an admin token",
       revoke<all_tokens>,
       {{"NAME", "The token's name", names_of<all_tokens>}}},
  };
}

} // namespace troupe::tools::shell
