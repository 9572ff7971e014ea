#include "transport/admin/requests.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/tenant_keys.hpp"
#include "config/config_error.hpp"
#include "config/settings_json.hpp"
#include "config/sha256.hpp"
#include "config/values.hpp"
#include "engine/types/request_error.hpp"
#include "transport/admin/parameters.hpp"
#include "transport/json/json_field.hpp"
#include "transport/json/json_text.hpp"
#include "transport/secrets/token_file.hpp"
#include "transport/store/backup_file.hpp"

namespace troupe::transport::admin {
namespace {

constexpr std::size_t max_entries = 4096;

engine::request_error bad_request(const std::string& field, const std::string& message) {
  return {engine::request_fault::invalid, field, message};
}

json::document read_object(std::string body) {
  return json::document(body.empty() ? "{}" : std::move(body));
}

json::field fields_of(const json::document& body, name_list known) {
  json::field root = body.root();
  root.for_each_member(max_entries, [&](std::string_view name, const json::field& /*value*/) {
    check_known("field", name, known);
  });
  return root;
}

bool flag_of(const json::field& object, std::string_view name) {
  const std::optional<json::field> found = object.find(name);
  return found && found->boolean();
}

/// Runs one of the config file's readers, and words its complaint as this API's.
template <class Read>
auto by_config_rules(const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const config::config_error& error) {
    throw bad_request(path,
                      path.empty() ? error.what() : fmt::format("{}: {}", path, error.what()));
  }
}

/// As in all other bodies, 3.0 counts as an integer.
nlohmann::json tree_of(const json::field& value) {
  return nlohmann::json::parse(value.dump(),
                               [](int /*depth*/, auto /*event*/, nlohmann::json& part) {
                                 if (part.is_number_float()) {
                                   const auto real = part.get<double>();
                                   if (std::trunc(real) == real && std::abs(real) < 0x1p53) {
                                     part = static_cast<std::int64_t>(real);
                                   }
                                 }
                                 return true;
                               });
}

template <class Settings>
std::optional<std::vector<Settings>> read_list(const std::optional<json::field>& list,
                                               Settings (*read)(const nlohmann::json&,
                                                                std::string_view)) {
  if (!list) {
    return std::nullopt;
  }
  std::vector<Settings> all;
  std::set<std::string> names;
  for (const json::field& item : list->items(max_entries)) {
    all.push_back(by_config_rules(item.path(), [&] { return read(tree_of(item), {}); }));
    if (!names.insert(all.back().name).second) {
      throw bad_request(item.path(), fmt::format("'{}' has two entries named '{}'.", list->path(),
                                                 all.back().name));
    }
  }
  return all;
}

std::map<std::string, std::string> parameters_of(std::string_view query, name_list known) {
  std::map<std::string, std::string> parameters;
  for (const auto& [name, value] : split_query(query, known)) {
    parameters[name] = value;
  }
  return parameters;
}

std::optional<std::uint64_t> whole_number_in(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::uint64_t number_parameter(const std::string& name, const std::string& text,
                               std::uint64_t most) {
  const std::optional<std::uint64_t> number = whole_number_in(text);
  if (!number || *number > most) {
    throw bad_request(name, fmt::format("'{}' must be an integer from 0 to {}, but is '{}'.", name,
                                        most, json::excerpt(text)));
  }
  return *number;
}

/// Takes a tag with or without its quotes, and one that a proxy has marked as weak.
std::vector<std::uint64_t> versions_in(std::string_view tags) {
  std::vector<std::uint64_t> versions;
  for (std::string_view tag : split_at(',', tags)) {
    tag.remove_prefix(std::min(tag.find_first_not_of(" W/\""), tag.size()));
    if (const auto version = whole_number_in(tag.substr(0, tag.find_last_not_of(" \"") + 1))) {
      versions.push_back(*version);
    }
  }
  return versions;
}

/// Of the body's `key`, or its `key_sha256`, or else of a key that is made here.
nlohmann::json key_hash_in(const json::field& root, std::optional<std::string>& made_key) {
  const std::optional<json::field> hash = root.find("key_sha256");
  const std::optional<json::field> given = root.find("key");
  if (!given) {
    return hash ? tree_of(*hash)
                : nlohmann::json(config::sha256_hex(made_key.emplace(random_token())));
  }
  const std::string_view key = given->text();
  // Neither message quotes the key.
  if (hash) {
    throw bad_request("key", "Give 'key' or 'key_sha256', not both.");
  }
  if (key.empty() || !std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) {
    throw bad_request("key", "'key' goes in a header, so it must be ASCII without spaces.");
  }
  return config::sha256_hex(key);
}

std::string name_in_field(const json::field& name) {
  return by_config_rules("name", [&] { return config::parse_endpoint_name(name.text()); });
}

key_request key_request_in(const json::field& root, std::string name, const std::string& tenant,
                           std::int64_t now) {
  key_request request;
  const nlohmann::json object{{"key_sha256", key_hash_in(root, request.made_key)}};
  const auto checked = by_config_rules("", [&] { return config::tenant_from_json(object, "any"); });
  request.command = {{tenant, {std::move(name), checked.key_sha256}, now}};
  return request;
}

} // namespace

void expect_no_fields(std::string body) {
  fields_of(read_object(std::move(body)), {});
}

void expect_no_query(std::string_view query) {
  parameters_of(query, {});
}

cluster::precondition decode_precondition(const http::request& request) {
  cluster::precondition wanted;
  if (const auto tags = request.find_header("if-match")) {
    wanted.must_exist = true;
    if (*tags != "*") {
      wanted.versions = versions_in(*tags);
    }
  }
  if (const auto tags = request.find_header("if-none-match")) {
    if (*tags != "*") {
      throw bad_request("", "If-None-Match must be * on a change.");
    }
    wanted.must_be_new = true;
  }
  return wanted;
}

cluster::event_query decode_event_query(std::string_view query) {
  const auto parameters = parameters_of(query, {"after", "limit", "kind", "subject", "node", "by"});
  const auto given = [&](const std::string& name) {
    const auto found = parameters.find(name);
    return found == parameters.end() ? std::nullopt : std::optional(found->second);
  };
  cluster::event_query wanted{
      .kind = given("kind"), .subject = given("subject"), .node = given("node"), .by = given("by")};
  if (const auto after = given("after")) {
    wanted.after = number_parameter("after", *after, std::numeric_limits<std::uint64_t>::max());
  }
  if (const auto limit = given("limit")) {
    wanted.limit = number_parameter("limit", *limit, cluster::event_capacity);
  }
  return wanted;
}

config::endpoint_settings decode_endpoint(std::string body, const std::string& name) {
  const nlohmann::json object = tree_of(read_object(std::move(body)).root());
  return by_config_rules("", [&] { return config::endpoint_from_json(object, name); });
}

cluster::scale_target decode_scale(std::string body) {
  const json::document document = read_object(std::move(body));
  const json::field root = fields_of(document, {"replicas", "prefill", "decode", "concurrency"});
  const bool has_prefill = root.find("prefill").has_value();
  const bool has_decode = root.find("decode").has_value();
  nlohmann::json endpoint = tree_of(root);
  endpoint["model"] = "any";
  if (!has_prefill && !has_decode && !root.find("concurrency")) {
    endpoint["replicas"] = tree_of(root.require("replicas"));
  } else if (has_prefill != has_decode) {
    // Here one role may come alone, which an endpoint's keys do not allow.
    endpoint[has_prefill ? "decode" : "prefill"] = 1;
  }
  const config::endpoint_settings read =
      by_config_rules("", [&] { return config::endpoint_from_json(endpoint, "any"); });
  cluster::scale_target target{read.replicas};
  target.concurrency = read.scaling.concurrency;
  if (read.split && has_prefill) {
    target.prefill = read.split->prefill;
  }
  if (read.split && has_decode) {
    target.decode = read.split->decode;
  }
  return target;
}

std::optional<std::uint32_t> decode_traffic(std::string body) {
  const json::document document = read_object(std::move(body));
  const std::optional<json::field> percent = fields_of(document, {"percent"}).find("percent");
  return percent ? std::optional(static_cast<std::uint32_t>(percent->integer(0, 100)))
                 : std::nullopt;
}

cluster::recalibrate_endpoint decode_recalibration(std::string body, const std::string& name) {
  const json::document document = read_object(std::move(body));
  const json::field root = fields_of(document, {"replica", "rescale"});
  cluster::recalibrate_endpoint command{.name = name, .rescales = flag_of(root, "rescale")};
  if (const auto replica = root.find("replica")) {
    command.replica = replica->text();
  }
  return command;
}

cluster::drain_mode decode_drain(std::string body) {
  const json::document document = read_object(std::move(body));
  const bool is_forced = flag_of(fields_of(document, {"force"}), "force");
  return is_forced ? cluster::drain_mode::forced : cluster::drain_mode::gentle;
}

std::string decode_actor_path(std::string body) {
  const json::document document = read_object(std::move(body));
  return std::string(fields_of(document, {"path"}).require("path").text());
}

cluster::apply_settings decode_apply(std::string body) {
  // Here an empty body is a file that failed to be written, not a wish to change nothing.
  const json::document document(std::move(body));
  const json::field root = fields_of(
      document, {"endpoints", "tenants", "dry_run", "prune", "if_version", "default_endpoint"});
  cluster::apply_settings command{
      .endpoints = read_list(root.find("endpoints"), config::endpoint_from_json),
      .tenants = read_list(root.find("tenants"), config::tenant_from_json),
      .prune = flag_of(root, "prune"),
      .is_dry_run = flag_of(root, "dry_run")};
  if (const auto version = root.find("if_version")) {
    command.if_version = version->integer(0, std::numeric_limits<std::int64_t>::max());
  }
  if (const auto name = root.find("default_endpoint")) {
    command.default_endpoint = name->text();
  }
  return command;
}

cluster::restore_backup decode_restore(std::string_view body, std::string_view query) {
  const auto parameters = parameters_of(query, {"dry_run"});
  const std::string dry_run = parameters.empty() ? "false" : parameters.at("dry_run");
  if (dry_run != "true" && dry_run != "false") {
    throw bad_request("dry_run", fmt::format("'dry_run' must be true or false, but is '{}'.",
                                             json::excerpt(dry_run)));
  }
  try {
    return {store::decode_backup(body), dry_run == "true"};
  } catch (const store::backup_error& error) {
    throw bad_request("", fmt::format("Nothing is restored: {}.", error.what()));
  }
}

tenant_request decode_tenant(std::string body, const std::string& name) {
  const json::document document = read_object(std::move(body));
  const json::field root =
      fields_of(document, {"name", "key", "key_sha256", "endpoints", "limits", "provisioned"});
  tenant_request request;
  nlohmann::json object = tree_of(root);
  object.erase("key");
  object["key_sha256"] = key_hash_in(root, request.made_key);
  request.settings = by_config_rules("", [&] { return config::tenant_from_json(object, name); });
  // Whoever sets a limit and names no key does not mean to replace the key. Here even null counts.
  request.settings.keeps_key =
      request.made_key &&
      (object.contains("endpoints") || object.contains("limits") || object.contains("provisioned"));
  return request;
}

key_request decode_new_key(std::string body, const std::string& tenant, std::int64_t now) {
  const json::document document = read_object(std::move(body));
  const json::field root = fields_of(document, {"name", "key", "key_sha256"});
  return key_request_in(root, name_in_field(root.require("name")), tenant, now);
}

key_request decode_rotation(std::string body, const std::string& tenant, std::int64_t now) {
  constexpr double usual_grace_seconds = 3'600;
  constexpr double longest_grace_seconds = 90 * 86'400;
  const json::document document = read_object(std::move(body));
  const json::field root = fields_of(document, {"name", "key", "key_sha256", "grace"});
  const std::optional<json::field> name = root.find("name");
  key_request request = key_request_in(
      root, name ? name_in_field(*name) : std::string(cluster::default_key_name), tenant, now);
  double seconds = usual_grace_seconds;
  if (const auto grace = root.find("grace")) {
    const auto read_text = [&] {
      return config::parse_seconds(grace->text(), 0, longest_grace_seconds);
    };
    seconds = grace->type() == json::kind::string ? by_config_rules("grace", read_text)
                                                  : grace->number(0, longest_grace_seconds);
  }
  request.command.grace_seconds = static_cast<std::int64_t>(std::ceil(seconds));
  return request;
}

cluster::revoke_key decode_revocation(std::string body, const std::string& tenant) {
  const json::document document = read_object(std::move(body));
  const json::field root = fields_of(document, {"name", "only_rotated"});
  return {tenant, name_in_field(root.require("name")), flag_of(root, "only_rotated")};
}

token_request decode_token(std::string body) {
  const json::document document = read_object(std::move(body));
  const json::field root = fields_of(document, {"name", "role"});
  const std::string name = name_in_field(root.require("name"));
  const json::field role = root.require("role");
  using cluster::admin_role;
  for (const admin_role each : {admin_role::read, admin_role::operate, admin_role::admin}) {
    if (to_string(each) == role.text()) {
      const std::string token = random_token();
      return {{name, config::sha256_hex(token), each}, token};
    }
  }
  role.reject("read, operate or admin");
}

} // namespace troupe::transport::admin
