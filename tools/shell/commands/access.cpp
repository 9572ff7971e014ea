#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/serve_settings.hpp"
#include "config/sha256.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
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
  print_list(shell, shell.api.get(all_tenants.path()), {text_column("TENANT", "name")}, "tenants");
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
  const json key = key_to_set(given);
  const json existing = shell.api.get(all_tenants.path());
  if (!entries_with(existing, "name", name).empty()) {
    throw std::runtime_error(
        fmt::format("tenant {0} exists; `tenant rekey {0}` gives it a new key", name));
  }
  if (existing.empty()) {
    shell.confirm("With a first tenant, requests without a key are refused. Add it?");
  }
  report_secret(shell, shell.api.send("PUT", all_tenants.path(name), key), "key");
}

void rekey_tenant(session& shell, const arguments& given) {
  const std::string name = given["NAME"];
  const json key = key_to_set(given);
  all_tenants.find(shell, name);
  shell.confirm(fmt::format("Replace the key of tenant {}? The old one stops working.", name));
  report_secret(shell, shell.api.send("PUT", all_tenants.path(name), key), "key");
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
  return {
      {"tenants", "List who may send requests", tenants},
      {"tenant add",
       "Add a tenant and print its key",
       add_tenant,
       {{"NAME", "The new tenant"}, key_env}},
      {"tenant rekey", "Replace a tenant's key", rekey_tenant, {tenant, key_env}},
      {"tenant delete", "Remove a tenant", revoke<all_tenants>, {tenant}},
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
