#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "config/config_file.hpp"
#include "config/settings_json.hpp"
#include "config/words.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/difference.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/replica_range.hpp"
#include "tools/shell/syntax/completion.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

constexpr parameter dry_run_flag{"--dry-run", "Only show the difference"};

/// Makes the changes that it has shown, or none if someone else has changed anything meanwhile.
void show_and_apply(const session& shell, const arguments& given, json body, bool is_destructive) {
  body["dry_run"] = true;
  const json preview = shell.api.send("POST", "/apply", body);
  show_difference(shell, preview);
  const json& changes = at(preview, "changes");
  if (changes.empty() || given.has("--dry-run")) {
    shell.report(preview);
    return;
  }
  if (is_destructive) {
    shell.confirm(fmt::format("Make {}?", config::counted(changes.size(), "change")));
  }
  body["dry_run"] = false;
  body["if_version"] = at(preview, "version");
  shell.report(shell.api.send("POST", "/apply", body));
}

void apply_file(session& shell, const arguments& given) {
  const config::config_file file = config::load_file_to_apply(given["FILE"]);
  for (const std::string& warning : file.warnings) {
    remark(warning, tone::warning);
  }
  json body{{"prune", given.has("--prune")}};
  // A whole cluster's file speaks for both lists, and any other only for those that it has.
  if (!file.cluster.nodes.empty()) {
    body["endpoints"] = json::array();
    body["tenants"] = json::array();
  }
  for (const config::endpoint_settings& endpoint : file.cluster.endpoints) {
    body["endpoints"].push_back(config::endpoint_to_json(endpoint));
  }
  for (const config::tenant_update& tenant : file.tenant_updates) {
    body["tenants"].push_back(config::tenant_to_json(tenant));
  }
  if (!file.cluster.default_endpoint.empty()) {
    body["default_endpoint"] = file.cluster.default_endpoint;
  }
  show_and_apply(shell, given, std::move(body), true);
}

/// `--set resources.cpus=4` and the like. A value is JSON if it can be, and an empty one unsets.
void set_key(json& settings, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw config::config_error("--set takes KEY=VALUE, as in resources.cpus=4");
  }
  std::string key = assignment.substr(0, equals);
  const std::string text = assignment.substr(equals + 1);
  constexpr std::string_view in_pool = "media.";
  const bool is_of_pool = key.starts_with(in_pool);
  key.erase(0, is_of_pool ? in_pool.size() : 0);
  const std::size_t dot = key.find('.');
  const bool is_text = key.starts_with("env.") || key.starts_with("node_labels.");
  if (!is_text && text.starts_with("[{") && !json::accept(text)) {
    throw config::config_error(
        R"(--set takes a list of tables as JSON, as in guards='[{"endpoint": "mood"}]')");
  }
  const json value = !is_text && json::accept(text) ? parse_reply(text) : json(text);
  json patch = text.empty() ? json() : value;
  if (dot != std::string::npos) {
    patch = json{{key.substr(dot + 1), patch}};
  }
  patch = json{{key.substr(0, dot), patch}};
  settings.merge_patch(is_of_pool ? json{{"media", patch}} : patch);
}

/// An endpoint counts its replicas in one of three ways, and naming one gives up the others.
void drop_replaced_counts(json& settings, const arguments& given) {
  const auto is_named = [&](const std::string& key) {
    return given.has("--" + key) ||
           std::ranges::any_of(given.all("--set"), [&](const std::string& assignment) {
             return assignment.starts_with(key + ".") ||
                    (assignment.starts_with(key + "=") && assignment != key + "=");
           });
  };
  const bool is_split = is_named("prefill") || is_named("decode");
  if (is_named("replicas") || is_named("concurrency")) {
    settings.erase("prefill");
    settings.erase("decode");
  }
  if (is_split || is_named("concurrency")) {
    settings.erase("replicas");
  }
  if (is_split || is_named("replicas")) {
    settings.erase("concurrency");
  }
}

void deploy(session& shell, const arguments& given) {
  std::string model = given["MODEL"];
  if (std::error_code ignored; std::filesystem::exists(model, ignored)) {
    model = std::filesystem::absolute(model).lexically_normal();
  }
  const std::string name = given.find("--name").value_or(config::default_endpoint_name(model));
  const json existing = entries_with(shell.api.get(all_endpoints.path()), "name", name);
  json settings = existing.empty() ? json::object() : at(existing.front(), "settings");
  settings["name"] = name;
  settings["model"] = model;
  drop_replaced_counts(settings, given);
  for (const std::string key : {"replicas", "concurrency", "prefill", "decode"}) {
    if (const auto text = given.find("--" + key)) {
      settings[key] = parse_replica_range(key, *text);
    }
  }
  for (const auto& [flag, key] : {std::pair{"--device", "device"},
                                  {"--tensor-parallel", "tensor_parallel"},
                                  {"--runtime", "runtime"},
                                  {"--quantize", "quantize"},
                                  {"--max-context", "max_context"},
                                  {"--kv-blocks", "kv_blocks"},
                                  {"--traffic", "traffic"}}) {
    if (const auto value = given.find(flag)) {
      set_key(settings, fmt::format("{}={}", key, *value));
    }
  }
  for (const std::string& assignment : given.all("--set")) {
    set_key(settings, assignment);
  }
  const json checked = config::endpoint_to_json(config::endpoint_from_json(settings));
  show_and_apply(shell, given, {{"endpoints", json::array({checked})}}, !existing.empty());
}

void show(session& shell, const arguments& given) {
  const json settings = at(all_endpoints.find(shell, given["ENDPOINT"]), "settings");
  if (shell.wants_json) {
    print_json(settings);
    return;
  }
  std::vector<std::pair<std::string, fragment>> rows;
  for (const auto& [key, value] : settings_text(settings)) {
    rows.emplace_back(key, fragment{value});
  }
  print_pairs(rows);
}

word_list device_names(const name_query& /*query*/) {
  return {"auto", "cpu", "cuda"};
}

word_list runtime_names(const name_query& /*query*/) {
  return {config::runtime_names.begin(), config::runtime_names.end()};
}

word_list quantize_names(const name_query& /*query*/) {
  return {"int8", "none"};
}

} // namespace

std::vector<command> settings_commands() {
  return {
      {"deploy",
       "Serve a model, or change an endpoint",
       deploy,
       {{"MODEL", "A Hugging Face id, a URL, or a folder or file that a node has", file_names},
        {"--name NAME", "The endpoint (default: MODEL's last part)", names_of<all_endpoints>},
        {"--replicas N|MIN:MAX", "How many replicas serve it"},
        {"--concurrency N|MIN:MAX", "Instead of --replicas: requests at once to provide for"},
        {"--prefill N|MIN:MAX", "Instead of --replicas: how many compute prompts"},
        {"--decode N|MIN:MAX", "Instead of --replicas: how many generate"},
        {"--device auto|cpu|cuda", "Where the model runs", device_names},
        {"--tensor-parallel N", "Workers for each replica (default: the fewest that fit)"},
        {"--runtime NAME", "What runs it (default: by its files)", runtime_names},
        {"--quantize int8|none", "How weights are held", quantize_names},
        {"--max-context N", "Tokens of prompt and output"},
        {"--kv-blocks N", "KV blocks for each replica"},
        {"--traffic PERCENT", "A new revision gets this share of the requests, and keeps it"},
        {"--set KEY=VALUE", "Any key of [[endpoints]], as in resources.cpus=4; KEY= unsets it",
         nullptr, privacy::secret},
        dry_run_flag}},
      {"apply",
       "Show how a config file differs, and apply it",
       apply_file,
       {{"FILE", "Its [[endpoints]] and [[tenants]] are used", file_names},
        {"--prune", "Also delete those that the file does not have"},
        dry_run_flag}},
      {"show",
       "Show an endpoint's settings",
       show,
       {{"ENDPOINT", "The endpoint", names_of<all_endpoints>}}},
  };
}

} // namespace troupe::tools::shell
