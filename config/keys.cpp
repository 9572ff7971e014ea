#include "config/keys.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include <fmt/core.h>

#include "config/address.hpp"
#include "config/config_error.hpp"
#include "config/model_address.hpp"
#include "config/request_log_key.hpp"
#include "config/runtime_keys.hpp"
#include "config/runtime_rules.hpp"
#include "config/scaling_keys.hpp"
#include "config/sha256.hpp"
#include "config/stage_keys.hpp"
#include "config/terms_keys.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

using text_map = std::map<std::string, std::string>;

value to_value(std::string text) {
  return {.type = value::kind::string, .text = std::move(text)};
}

value to_value(const std::optional<std::uint32_t>& number) {
  return {.type = number ? value::kind::integer : value::kind::null,
          .text = std::to_string(number.value_or(0))};
}

value to_value(const text_map& pairs) {
  value table;
  for (const auto& [key, text] : pairs) {
    table.items.push_back({.type = value::kind::string, .text = text, .key = key});
  }
  return table;
}

key_rule required(key_rule rule, std::string_view example) {
  rule.example = example;
  return rule;
}

template <class Target, class Parser>
key_rule string_key(std::string_view name, Target& target, Parser parse,
                    value written = {.type = value::kind::null}) {
  return {name,
          [&target, parse = std::move(parse)](const entry& item) { target = parse(item.string()); },
          std::move(written)};
}

key_rule count_key(std::string_view name, std::optional<std::uint32_t>& target,
                   std::uint32_t (*parse)(std::string_view)) {
  return {name, [&target, parse](const entry& item) { target = parse(item.digits()); },
          to_value(target)};
}

key_rule boolean_key(std::string_view name, bool& target) {
  return {name, [&target](const entry& item) { target = item.boolean(); }};
}

key_rule cpus_key(std::optional<std::uint32_t>& target) {
  return count_key("cpus", target, parse_cpus);
}

key_rule memory_key(std::optional<std::uint64_t>& target) {
  return {"memory", [&target](const entry& item) { target = parse_memory(item.scalar()); },
          target ? to_value(format_memory(*target)) : value{.type = value::kind::null}};
}

key_rule gpus_key(std::optional<double>& target) {
  return {"gpus",
          [&target](const entry& item) { target = parse_gpus(item.number()); },
          {.type = target ? value::kind::real : value::kind::null,
           .text = fmt::format("{}", target.value_or(0))}};
}

/// A count stands for the first so many.
std::vector<std::uint32_t> read_gpu_numbers(const entry& item) {
  constexpr std::uint32_t most = 128;
  std::vector<std::uint32_t> numbers;
  if (item.type() != value::kind::list) {
    numbers.resize(parse_whole_number(item.digits(), 0, most));
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }
  item.for_each(value::kind::list, [&numbers](const entry& each) {
    const std::uint32_t number = parse_whole_number(each.digits(), 0, most - 1);
    if (std::ranges::count(numbers, number) > 0) {
      throw config_error(fmt::format("GPU {} is listed twice; list it once", number));
    }
    numbers.push_back(number);
  });
  return numbers;
}

bool has_only(std::string_view text, std::string_view beside_letters_and_digits) {
  return std::ranges::all_of(lower_case(text), [&](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
           beside_letters_and_digits.find(letter) != std::string_view::npos;
  });
}

/// Such a name also names a folder, a certificate or a prefix in etcd.
std::string parse_plain_name(const std::string& text) {
  constexpr std::size_t longest = 63;
  if (text.size() > longest || !has_only(text, "-._") || !has_only(text.substr(0, 1), "")) {
    throw config_error(
        fmt::format("'{}' cannot be a name; use up to {} letters, digits and any "
                    "of - . _, starting with a letter or digit",
                    text, longest));
  }
  return text;
}

std::string parse_node_name(const std::string& text) {
  if (text == "ca" || text == "admin-token") {
    throw config_error(
        fmt::format("'{}' is the name of a file that Troupe keeps; choose another", text));
  }
  return parse_plain_name(text);
}

std::string parse_key_hash(const std::string& text) {
  std::string hash = lower_case(text);
  if (hash.size() != 64 || hash.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw config_error("it is not 64 hex digits; make them with: printf %s \"$KEY\" | sha256sum");
  }
  if (hash == sha256_hex("") || hash == sha256_hex("\n")) {
    throw config_error("it is the hash of an empty key; set the key, and hash it again");
  }
  return hash;
}

std::string read_label(const entry& item) {
  if (item.type() == value::kind::table) {
    throw config_error("it is a table; put quotes around a label's name if that has a dot");
  }
  return item.type() == value::kind::string ? item.string() : item.scalar();
}

key_rule label_key(std::string_view name, std::string& target) {
  return {name, [&target](const entry& item) { target = read_label(item); }};
}

key_rule labels_key(std::string_view name, label_set& target) {
  const auto read_one = [&target](const entry& item) {
    if (item.key().empty() || !has_only(item.key(), "-._/")) {
      throw config_error("a label's name may hold only letters, digits and any of - . _ /");
    }
    target[item.key()] = read_label(item);
  };
  return {name, [read_one](const entry& table) { table.for_each(value::kind::table, read_one); },
          to_value(target)};
}

key_rule environment_key(text_map& target) {
  const auto read_one = [&target](const entry& item) {
    if (item.scalar().find('\0') != std::string::npos) {
      throw config_error("it holds a zero byte, which no variable can; remove it");
    }
    target[parse_variable_name(item.key())] = item.scalar();
  };
  return {"env", [read_one](const entry& table) { table.for_each(value::kind::table, read_one); },
          to_value(target)};
}

key_rule table_key(std::string_view name, const key_rules& inner) {
  return {name, [inner](const entry& table) { table.read_keys(inner); }, written_table(inner)};
}

port_range read_port_range(const entry& item) {
  if (item.type() == value::kind::integer || item.type() == value::kind::string) {
    return parse_port_range(item.scalar());
  }
  std::vector<std::string> ends;
  const auto read_end = [&ends](const entry& end) {
    const bool is_scalar = end.type() == value::kind::integer || end.type() == value::kind::string;
    ends.push_back(is_scalar ? end.scalar() : "?");
  };
  if (item.type() == value::kind::list) {
    item.for_each(value::kind::list, read_end);
  } else if (item.type() == value::kind::table && item["min"].is_present() &&
             item["max"].is_present()) {
    item.read_keys({{"min", [](const entry& /*end*/) {}}, {"max", [](const entry& /*end*/) {}}});
    ends = {item["min"].scalar(), item["max"].scalar()};
  }
  if (ends.size() != 2) {
    throw config_error("it must give a first and a last port; write it as \"7500-7599\"");
  }
  return parse_port_range(ends.front() + "-" + ends.back());
}

std::string parse_model(const std::string& text) {
  if (text.starts_with(' ') || text.ends_with(' ')) {
    throw config_error(fmt::format("'{}' starts or ends with a space; remove it", text));
  }
  check_model_address(text);
  return text;
}

host_port parse_fixed_port(const std::string& text) {
  host_port address = parse_host_port(text);
  if (address.port == 0) {
    throw config_error("other nodes could not find port 0; give a fixed port, such as 7400");
  }
  return address;
}

host_port parse_peer_address(const std::string& text) {
  host_port address = parse_fixed_port(text);
  if (names_every_address(address.host)) {
    throw config_error(
        fmt::format("other nodes cannot connect to {0}; give this machine's own "
                    "address, and add listen = \"{0}\"",
                    text));
  }
  return address;
}

key_rule etcd_urls_key(std::vector<std::string>& target) {
  const auto read_one = [&target](const entry& item) {
    std::string url = item.string();
    url.erase(url.find_last_not_of('/') + 1);
    parse_server_url(url);
    target.push_back(std::move(url));
  };
  return {"etcd_urls",
          [read_one](const entry& list) { list.for_each(value::kind::list, read_one); }};
}

key_rule cors_origins_key(std::vector<std::string>& target) {
  const auto read_one = [&target](const entry& item) {
    target.push_back(parse_origin(item.string()));
  };
  return {"cors_origins",
          [read_one](const entry& list) { list.for_each(value::kind::list, read_one); }};
}

} // namespace

std::filesystem::path path_from(const std::filesystem::path& folder, const std::string& text) {
  std::filesystem::path path = folder / text;
  if (text == "~" || text.starts_with("~/")) {
    const char* home = std::getenv("HOME");
    if (home == nullptr || *home != '/') {
      throw config_error("HOME is not set, so ~ means nothing; give the whole path");
    }
    path = home + text.substr(1);
  }
  path = path.lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

key_rules cluster_keys(cluster_settings& cluster, const std::filesystem::path& folder) {
  const auto parse_path = [folder](const std::string& text) { return path_from(folder, text); };
  const auto read_https = [&cluster, parse_path](const entry& table) {
    certificate_files& files = cluster.https.emplace();
    table.read_keys({
        required(string_key("certificate", files.certificate, parse_path), "\"fullchain.pem\""),
        required(string_key("key", files.key, parse_path), "\"privkey.pem\""),
    });
  };
  return {
      string_key("name", cluster.name, parse_plain_name),
      string_key("state_dir", cluster.state_dir, parse_path),
      boolean_key("insecure", cluster.insecure),
      string_key("tls_dir", cluster.tls_dir, parse_path),
      {"https", read_https},
      etcd_urls_key(cluster.etcd_urls),
      string_key("default_endpoint", cluster.default_endpoint, parse_endpoint_name),
      machines_key(cluster.machines, folder),
      cors_origins_key(cluster.cors_origins),
  };
}

key_rules node_keys(node_settings& node) {
  return {
      required(string_key("name", node.name, parse_node_name), "\"a\""),
      required(string_key("address", node.address, parse_peer_address), "\"127.0.0.1:7400\""),
      string_key("listen", node.listen, parse_fixed_port),
      string_key("http", node.http, parse_host_port),
      string_key("admin_http", node.admin_http, parse_host_port),
      boolean_key("controller", node.controller),
      label_key("rack", node.rack),
      label_key("region", node.region),
      labels_key("labels", node.labels),
      cpus_key(node.cpus),
      memory_key(node.memory_bytes),
      {"gpus", [&node](const entry& item) { node.gpus = read_gpu_numbers(item); }},
      {"transfer_ports",
       [&node](const entry& item) { node.transfer_ports = read_port_range(item); }},
  };
}

key_rules endpoint_keys(endpoint_settings& endpoint) {
  resource_settings& resources = endpoint.resources;
  media_settings& media = endpoint.media;
  key_rules rules{
      string_key("name", endpoint.name, parse_endpoint_name, to_value(endpoint.name)),
      required(string_key("model", endpoint.model, parse_model, to_value(endpoint.model)),
               "\"HuggingFaceTB/SmolLM2-135M-Instruct\""),
      string_key("device", endpoint.device, parse_device,
                 to_value(std::string(to_string(endpoint.device)))),
      string_key(
          "quantize", endpoint.quantize, parse_quantize,
          to_value(std::string(endpoint.quantize == quantize_choice::int8 ? "int8" : "none"))),
      count_key("max_context", endpoint.max_context, parse_max_context),
      count_key("kv_blocks", endpoint.kv_blocks, parse_kv_blocks),
      table_key("resources", {cpus_key(resources.cpus), memory_key(resources.memory_bytes),
                              gpus_key(resources.gpus)}),
      labels_key("node_labels", endpoint.node_labels),
      environment_key(endpoint.env),
      targets_key(endpoint.targets),
      count_key("tensor_parallel", endpoint.tensor_parallel, parse_tensor_parallel),
      count_key("prefill_tensor_parallel", endpoint.prefill_tensor_parallel, parse_tensor_parallel),
      table_key("media",
                {replicas_key(media.replicas), cpus_key(media.resources.cpus),
                 memory_key(media.resources.memory_bytes),
                 labels_key("node_labels", media.node_labels), media_hosts_key(media.hosts)}),
      guards_key(endpoint.guards),
      request_log_key(endpoint.request_log),
  };
  std::ranges::move(scaling_keys(endpoint), std::back_inserter(rules));
  std::ranges::move(runtime_keys(endpoint.runtime), std::back_inserter(rules));
  return rules;
}

void finish_endpoint(const entry& table, endpoint_settings& endpoint) {
  finish_counts(table, endpoint);
  if (!table["runtime"].is_doubtful()) {
    for (misfit& each : misfits_of(endpoint)) {
      if (const entry item = table[each.key]; !item.is_doubtful()) {
        item.report(std::move(each.reason));
      }
    }
  }
}

key_rules tenant_keys(tenant_update& tenant, std::string& key_variable) {
  key_rules rules{
      required(string_key("name", tenant.name, parse_endpoint_name, to_value(tenant.name)),
               "\"search\""),
      string_key("key_env", key_variable, parse_variable_name),
      string_key("key_sha256", tenant.key_sha256, parse_key_hash, to_value(tenant.key_sha256)),
  };
  std::ranges::move(tenant_terms_keys(tenant), std::back_inserter(rules));
  return rules;
}

} // namespace troupe::config
