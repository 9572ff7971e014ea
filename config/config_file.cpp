#include "config/config_file.hpp"

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include <fmt/core.h>

#include "config/cluster_rules.hpp"
#include "config/document/toml_file.hpp"
#include "config/keys.hpp"
#include "config/model_address.hpp"
#include "config/runtime_rules.hpp"
#include "config/serve_settings.hpp"
#include "config/sha256.hpp"
#include "config/stage_keys.hpp"
#include "config/tenant_rules.hpp"

namespace troupe::config {
namespace {

namespace fs = std::filesystem;

std::string joined_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    text += (text.empty() ? "" : "\n") + line;
  }
  return text;
}

bool is_on_this_machine(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// The table of each key that only one kind of table has.
std::map<std::string, std::string> homes_of_keys() {
  cluster_settings cluster;
  node_settings node;
  endpoint_settings endpoint;
  tenant_update tenant;
  std::string variable;
  std::map<std::string, std::string> homes;
  const auto add = [&](const char* table, const key_rules& rules) {
    for (const key_rule& rule : rules) {
      homes.emplace(rule.name, table);
    }
  };
  add("[cluster]", cluster_keys(cluster, {}));
  add("[[nodes]]", node_keys(node));
  add("[[endpoints]]", endpoint_keys(endpoint));
  add("[[tenants]]", tenant_keys(tenant, variable));
  homes.erase("name");
  homes.erase("endpoints");
  homes["key_env"] = "[[tenants]], or under the [[endpoints]] of a remote model";
  for (const char* shared : {"cpus", "memory", "gpus"}) {
    homes[shared] = "[[nodes]], or into an endpoint's resources = { ... }";
  }
  homes["labels"] = "[[nodes]], or call it node_labels in an endpoint";
  return homes;
}

/// Turns a document's tables into settings.
class file_reader {
public:
  file_reader(const entry& root, fs::path folder) : folder_(std::move(folder)), entries_{root} {
    file_.cluster.name = "troupe";
    file_.cluster.state_dir = folder_ / "state";
    root.read_keys({
        {"cluster", [this](const entry& table) { read_cluster(table); }},
        tables("nodes", &file_reader::read_node),
        tables("endpoints", &file_reader::read_endpoint),
        tables("tenants", &file_reader::read_tenant),
    });
  }

  [[nodiscard]] const config_file& file() const { return file_; }
  [[nodiscard]] const cluster_entries& entries() const { return entries_; }

private:
  key_rule tables(std::string_view name, void (file_reader::*read)(const entry&)) {
    const auto read_one = [=, this](const entry& table) {
      if (table.type() != value::kind::table) {
        throw config_error(fmt::format("it must hold tables; start each with [[{}]]", name));
      }
      (this->*read)(table);
    };
    return {
        name, [=](const entry& list) {
          if (list.type() != value::kind::list) {
            throw config_error(fmt::format(
                "it must be a list of tables; start each with [[{}]], in double brackets", name));
          }
          list.for_each(value::kind::list, read_one);
        }};
  }

  void read_cluster(const entry& table) {
    if (table.type() != value::kind::table) {
      throw config_error("it must be one table; start it with [cluster], in single brackets");
    }
    cluster_settings& cluster = file_.cluster;
    table.read_keys(cluster_keys(cluster, folder_));
    if (cluster.tls_dir) {
      expect_here(table["tls_dir"], *cluster.tls_dir / "ca.pem", "make it with `troupe certs`");
    }
    if (cluster.https) {
      const char* advice = "each ingress needs it";
      expect_here(table["https"]["certificate"], cluster.https->certificate, advice);
      expect_here(table["https"]["key"], cluster.https->key, advice);
    }
  }

  void read_node(const entry& table) {
    entries_.nodes.push_back(table);
    table.read_keys(node_keys(file_.cluster.nodes.emplace_back()));
  }

  void read_endpoint(const entry& table) {
    entries_.endpoints.push_back(table);
    endpoint_settings& endpoint = file_.cluster.endpoints.emplace_back();
    table.read_keys(endpoint_keys(endpoint));
    finish_endpoint(table, endpoint);
    if (endpoint.model.empty()) {
      return;
    }
    if (needs_model_files(endpoint) && !is_model_address(endpoint.model)) {
      table["model"].attempt([&](const entry& key) { locate_model(key, endpoint.model); });
    }
    if (std::vector<std::string>& command = endpoint.runtime.command;
        endpoint.runtime.kind == runtime_kind::command && !command.empty() &&
        command.front().find('/') != std::string::npos && !command.front().starts_with('{')) {
      table["command"].attempt(
          [&](const entry&) { command.front() = path_from(folder_, command.front()); });
    }
    if (const std::string& variable = endpoint.runtime.key_env;
        !variable.empty() && std::getenv(variable.c_str()) == nullptr) {
      table["key_env"].report(
          fmt::format("{} is not set here; each node that is to serve it needs it", variable),
          severity::warning);
    }
    if (!table["name"].is_present()) {
      endpoint.name = default_endpoint_name(endpoint.model);
    }
  }

  /// `owner/name` is a path only if there is one, and what cannot be an id is always a path.
  void locate_model(const entry& key, std::string& model) const {
    const std::string_view id = std::string_view(model).substr(0, model.find('@'));
    const bool may_be_id =
        std::ranges::count(id, '/') <= 1 && !id.ends_with('/') && id.find_first_of("./~") != 0;
    const fs::path path = path_from(folder_, model);
    std::error_code ignored;
    const bool is_file = model.ends_with(".onnx") || model.ends_with(".gguf");
    if (!may_be_id || fs::is_directory(path, ignored) || (is_file && is_on_this_machine(path))) {
      model = path;
      expect_here(key, path, "one of the nodes needs it");
    }
  }

  void read_tenant(const entry& table) {
    entries_.tenants.push_back(table);
    tenant_update& tenant = file_.tenant_updates.emplace_back();
    std::string variable;
    table.read_keys(tenant_keys(tenant, variable));
    const entry key = table["key_env"];
    if (key.is_present() && table["key_sha256"].is_present()) {
      key.report("key_sha256 is given too; keep one of the two");
    } else if (!variable.empty()) {
      file_.key_variables.push_back(variable);
      key.attempt([&](const entry&) { hash_key(key, variable, tenant); });
    } else if (tenant.key_sha256.empty() && !key.is_doubtful() &&
               !table["key_sha256"].is_doubtful()) {
      table.report("it has no key; add key_env = \"VARIABLE\", or key_sha256");
    }
    file_.cluster.tenants.push_back(tenant);
  }

  static void hash_key(const entry& key, const std::string& variable, tenant_settings& tenant) {
    if (const auto secret = secret_from_environment(variable.c_str())) {
      tenant.key_sha256 = sha256_hex(*secret);
    } else {
      key.report(fmt::format("{} is not set; set it for each controller and for `apply`, or give "
                             "key_sha256 instead",
                             variable),
                 severity::missing_key);
    }
  }

  /// Only a warning, since a file is also read on machines that run no node.
  static void expect_here(const entry& key, const fs::path& path, const char* advice) {
    if (!path.empty() && !is_on_this_machine(path)) {
      key.report(fmt::format("{} is not on this machine; {}", path.string(), advice),
                 severity::warning);
    }
  }

  fs::path folder_;
  config_file file_;
  cluster_entries entries_;
};

void check_default_endpoint(const cluster_settings& cluster, const cluster_entries& entries) {
  const std::string& name = cluster.default_endpoint;
  if (!name.empty() && std::ranges::count(cluster.endpoints, name, &endpoint_settings::name) == 0) {
    entries.root["cluster"]["default_endpoint"].report(
        fmt::format("this file has no endpoint '{}'; name one of its [[endpoints]]", name));
  }
}

void check_guards(const cluster_settings& cluster, const cluster_entries& entries) {
  std::vector<std::string> names;
  std::ranges::transform(cluster.endpoints, std::back_inserter(names), &endpoint_settings::name);
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (auto fault = fault_of_guards(cluster.endpoints[index], names)) {
      entries.endpoints[index]["guards"].report(std::move(*fault));
    }
  }
}

config_file load(const fs::path& path, bool needs_nodes) {
  findings found{.homes = homes_of_keys()};
  config_file file;
  if (const std::optional<value> document = read_toml_file(path, found)) {
    // Without links in it, the folder is the same however the file was named.
    const fs::path folder = fs::weakly_canonical(fs::absolute(path).parent_path());
    const file_reader reader(entry(*document, found), folder);
    file = reader.file();
    check_uniqueness(file.cluster, reader.entries());
    check_terms(file.cluster, reader.entries());
    // A running cluster has endpoints and measurements that its file does not know of.
    if (needs_nodes) {
      check_sales(file.cluster, reader.entries());
      check_default_endpoint(file.cluster, reader.entries());
      check_guards(file.cluster, reader.entries());
    }
    if (needs_nodes || !file.cluster.nodes.empty()) {
      check_nodes(file.cluster, reader.entries());
    }
  }
  if (auto errors = found.lines(severity::error, path); !errors.empty()) {
    throw file_errors(std::move(errors));
  }
  file.missing_keys = found.lines(severity::missing_key, path);
  file.warnings = found.lines(severity::warning, path);
  return file;
}

} // namespace

file_errors::file_errors(std::vector<std::string> lines)
    : config_error(joined_lines(lines)), lines_(std::move(lines)) {}

config_file load_config_file(const fs::path& file) {
  return load(file, true);
}

config_file load_file_to_apply(const fs::path& file) {
  config_file loaded = load(file, false);
  if (!loaded.missing_keys.empty()) {
    throw file_errors(loaded.missing_keys);
  }
  return loaded;
}

} // namespace troupe::config
