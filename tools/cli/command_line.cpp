#include "tools/cli/command_line.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include "actors/worker/grammar_process.hpp"
#include "config/address.hpp"
#include "config/config_error.hpp"
#include "config/model_address.hpp"
#include "config/replica_counts.hpp"
#include "config/runtime_keys.hpp"
#include "config/runtime_rules.hpp"
#include "config/scaling_keys.hpp"
#include "config/stage_keys.hpp"
#include "config/values.hpp"
#include "tools/cli/build_name.hpp"

namespace troupe::tools {
namespace {

using config::config_error;

/// Adds a flag whose value `parse` checks and converts, and names the flag in what it throws.
template <class Target, class Parser>
void add_flag(CLI::App& app, const std::string& flag, const std::string& value_name,
              const std::string& help, Target& target, Parser parse) {
  const auto store = [flag, &target, parse](const std::string& text) {
    try {
      target = parse(text);
    } catch (const config_error& error) {
      throw config_error(fmt::format("{}: {}", flag, error.what()));
    }
  };
  app.add_option_function<std::string>(flag, store, help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

/// The same for one that may be repeated. `take` gets each of its values.
void add_repeated_flag(CLI::App& app, const std::string& flag, const std::string& value_name,
                       const std::string& help,
                       const std::function<void(const std::string&)>& take) {
  const auto store = [flag, take](const std::vector<std::string>& texts) {
    try {
      for (const std::string& text : texts) {
        take(text);
      }
    } catch (const config_error& error) {
      throw config_error(fmt::format("{}: {}", flag, error.what()));
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, store, help)
      ->type_name(value_name)
      ->allow_extra_args(false);
}

std::string parse_text(const std::string& text) {
  if (text.empty()) {
    throw config_error("it is empty");
  }
  return text;
}

std::uint16_t parse_port(const std::string& text) {
  return static_cast<std::uint16_t>(
      config::parse_whole_number(text, 0, std::numeric_limits<std::uint16_t>::max()));
}

std::string parse_model_argument(const std::string& text) {
  config::check_model_address(text);
  return parse_text(text);
}

bool parse_truth(const std::string& text) {
  if (text != "true" && text != "false") {
    throw config_error(fmt::format("'{}' is neither true nor false", text));
  }
  return text == "true";
}

void add_worker_flags(CLI::App& serve, config::endpoint_settings& endpoint) {
  add_flag(serve, "--cpus", "N", "Cores for each worker (default: a share that suits the model)",
           endpoint.resources.cpus, config::parse_cpus);
  add_flag(serve, "--memory", "SIZE", "Memory for each worker, as in 4GiB (default: likewise)",
           endpoint.resources.memory_bytes, config::parse_memory);
  add_flag(serve, "--gpus", "N", "GPUs for each replica, or a share of one as in 0.25",
           endpoint.resources.gpus, config::parse_gpus);
  const auto store_variable = [&endpoint](const std::string& pair) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) {
      throw config_error("it has no value; write NAME=VALUE");
    }
    endpoint.env[config::parse_variable_name(pair.substr(0, equals))] = pair.substr(equals + 1);
  };
  add_repeated_flag(serve, "--env", "NAME=VALUE", "A variable for the workers; may be repeated",
                    store_variable);
}

void add_media_flags(CLI::App& serve, config::media_settings& media) {
  add_flag(serve, "--media-replicas", "N|MIN:MAX",
           "Workers that prepare images and videos (default: 1:8)", media.replicas,
           config::parse_replicas);
  add_flag(serve, "--media-cpus", "N", "Cores for each of those (default: a share)",
           media.resources.cpus, config::parse_cpus);
  const auto store_host = [&media](const std::string& host) {
    media.hosts.push_back(config::parse_media_host(host));
  };
  add_repeated_flag(serve, "--media-host", "HOST",
                    "Images and videos may be fetched from it; may be repeated", store_host);
}

void add_runtime_flags(CLI::App& serve, config::runtime_settings& runtime,
                       config::probe_settings& probe) {
  add_flag(serve, "--runtime", "NAME",
           fmt::format("{} (default: by its files)", fmt::join(config::runtime_names, ", ")),
           runtime.kind, config::parse_runtime);
  add_flag(serve, "--independent-rows", "true|false",
           "Whether requests may be merged (default: by the model's flavor)",
           runtime.independent_rows, parse_truth);
  add_flag(serve, "--hang-timeout", "TIME", "The longest that a batch may take (default: derived)",
           runtime.hang_timeout_seconds, config::parse_hang_timeout);
  add_flag(serve, "--command", "LINE",
           "The server of --runtime command, or more arguments for another", runtime.command,
           config::parse_command);
  add_flag(serve, "--protocol", "NAME",
           "What that command speaks: openai (default) or open_inference", runtime.protocol,
           config::parse_protocol);
  add_flag(serve, "--probe", "PATH", "What an outside engine is asked to show that it works",
           probe.path, config::parse_probe_path);
  add_flag(serve, "--probe-body", "JSON", "Makes that probe a POST", probe.body,
           config::parse_probe_body);
  add_flag(serve, "--slots", "N", "Requests that an outside engine works on at once", runtime.slots,
           config::parse_slots);
  add_flag(serve, "--url", "URL", "The API of --runtime remote, as in https://api.example.com/v1",
           runtime.url, config::parse_remote_url);
  add_flag(serve, "--key-env", "VARIABLE", "The variable that holds the key for that API",
           runtime.key_env, config::parse_key_variable);
}

void set_probe(config::runtime_settings& runtime, const config::probe_settings& probe) {
  if (!probe.path.empty()) {
    runtime.probe = probe;
  } else if (!probe.body.empty()) {
    throw config_error("--probe-body: --probe is missing; add the path that it is sent to");
  }
}

void add_serve_flags(CLI::App& serve, config::serve_settings& settings,
                     config::split_replicas& split) {
  config::endpoint_settings& endpoint = settings.endpoint;
  add_flag(serve, "MODEL", "", "A Hugging Face id with an optional @revision, a path or a URL",
           endpoint.model, parse_model_argument);
  serve.get_option("MODEL")->required()->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_flag(serve, "--name", "NAME", "What requests call the model (default: MODEL's last part)",
           endpoint.name, config::parse_endpoint_name);
  add_flag(serve, "--host", "HOST", "Beyond loopback it needs a key (default: 127.0.0.1)",
           settings.host, parse_text);
  add_flag(serve, "--port", "PORT", "0 takes a free one and prints it (default: 8000)",
           settings.port, parse_port);
  add_flag(serve, "--api-key", "KEY", "The key that requests must carry (or set TROUPE_API_KEY)",
           settings.api_key, config::parse_secret);
  const auto store_origin = [&settings](const std::string& origin) {
    settings.cors_origins.push_back(config::parse_origin(origin));
  };
  add_repeated_flag(serve, "--cors-origin", "ORIGIN",
                    "Lets its web pages call the model; may be repeated", store_origin);
  add_flag(serve, "--state-dir", "DIR", "Holds what it keeps (default: ~/.local/state/troupe)",
           settings.state_dir, parse_text);
  serve.add_flag_callback(
      "--request-log", [&endpoint] { endpoint.request_log.emplace(); },
      "Keep requests and replies in the state folder, for a week");
  add_flag(serve, "--replicas", "N|MIN:MAX",
           "Worker processes; a range scales, even from 0 (default: 1)", endpoint.replicas,
           config::parse_replicas);
  add_flag(serve, "--prefill", "N|MIN:MAX", "Instead of --replicas: workers for long prompts",
           split.prefill, config::parse_prefill_replicas);
  add_flag(serve, "--decode", "N|MIN:MAX", "With --prefill: workers that generate tokens",
           split.decode, config::parse_replicas);
  add_flag(serve, "--concurrency", "N|MIN:MAX",
           "Instead of --replicas: requests at once to provide for", endpoint.scaling.concurrency,
           config::parse_concurrency);
  add_flag(serve, "--concurrency-target", "N",
           "Requests at once for each replica (default: learned)",
           endpoint.scaling.concurrency_target, config::parse_concurrency_target);
  add_flag(serve, "--scale-down-after", "TIME", "How long a needless replica is kept (default: 5m)",
           endpoint.scaling.scale_down_seconds, config::parse_scale_down_time);
  add_flag(serve, "--device", "auto|cpu|cuda",
           "Where the model runs (default: a GPU if there is one)", endpoint.device,
           config::parse_device);
  add_flag(serve, "--tensor-parallel", "N",
           "Workers for each replica (default: the fewest that fit)", endpoint.tensor_parallel,
           config::parse_tensor_parallel);
  add_flag(serve, "--prefill-tensor-parallel", "N",
           "Those of a prefill replica (default: the same)", endpoint.prefill_tensor_parallel,
           config::parse_tensor_parallel);
  add_flag(serve, "--quantize", "int8|none", "How weights are held (default: none, which is bf16)",
           endpoint.quantize, config::parse_quantize);
  add_flag(serve, "--max-context", "N", "Tokens of prompt and output (default: the model's limit)",
           endpoint.max_context, config::parse_max_context);
  add_flag(serve, "--kv-blocks", "N", "KV blocks for each replica (default: from free memory)",
           endpoint.kv_blocks, config::parse_kv_blocks);
}

/// Whether the flags ask for separate prefill and decode replicas.
bool asks_for_split(const CLI::App& serve) {
  const bool has_prefill = serve.count("--prefill") > 0;
  const bool has_decode = serve.count("--decode") > 0;
  const char* given = has_prefill ? "--prefill" : "--decode";
  if ((has_prefill || has_decode) && serve.count("--replicas") > 0) {
    throw config_error(fmt::format(
        "{}: --replicas is given too; keep either --replicas, or --prefill and --decode", given));
  }
  if (has_prefill != has_decode) {
    throw config_error(fmt::format("{0}: {1} is missing, and the two come together; add {1} 1",
                                   given, has_prefill ? "--decode" : "--prefill"));
  }
  return has_prefill;
}

/// They are given as `--replicas`, as `--concurrency`, or as `--prefill` and `--decode`.
void set_replica_counts(const CLI::App& serve, const config::split_replicas& split,
                        config::endpoint_settings& endpoint) {
  if (const auto concurrency = endpoint.scaling.concurrency) {
    for (const char* rival : {"--replicas", "--prefill", "--decode"}) {
      if (serve.count(rival) > 0) {
        throw config_error(
            fmt::format("--concurrency: {} is given too; keep only one of the two", rival));
      }
    }
    config::set_concurrency(endpoint, *concurrency);
  }
  if (asks_for_split(serve)) {
    config::set_split(endpoint, split);
  }
}

void add_node_flags(CLI::App& app, node_command& node) {
  add_flag(app, "--config", "FILE", "The cluster's TOML file, the same on every node", node.file,
           parse_text);
  add_flag(app, "--name", "NODE", "Which of the file's nodes this is", node.name, parse_text);
}

void add_doctor_flags(CLI::App& app, doctor_command& doctor) {
  add_node_flags(app, doctor.node);
  app.get_option("--config")->needs("--name");
  app.get_option("--name")->needs("--config");
  app.add_flag("--json", doctor.wants_json, "Print one JSON array");
}

void fill_defaults(config::serve_settings& settings) {
  if (settings.endpoint.name.empty()) {
    settings.endpoint.name = config::default_endpoint_name(settings.endpoint.model);
  }
  if (!settings.api_key) {
    settings.api_key = config::secret_from_environment(config::api_key_variable);
  }
  settings.admin_token = config::secret_from_environment(config::admin_token_variable);
}

command parse_flags(std::vector<std::string> arguments) {
  CLI::App app("Troupe serves models, from a small classifier to an LLM.", "troupe");
  app.set_version_flag("--version", std::string(build_name()), "Print the name of this build");
  app.require_subcommand(1);
  app.get_formatter()->column_width(26);
  config::serve_settings settings;
  CLI::App& serve = *app.add_subcommand("serve", "Serve one model on this machine");
  config::split_replicas split;
  add_serve_flags(serve, settings, split);
  add_worker_flags(serve, settings.endpoint);
  add_media_flags(serve, settings.endpoint.media);
  config::probe_settings probe;
  add_runtime_flags(serve, settings.endpoint.runtime, probe);
  node_command node;
  CLI::App& node_app = *app.add_subcommand("node", "Run one node of a cluster");
  add_node_flags(node_app, node);
  node_app.get_option("--config")->required();
  node_app.get_option("--name")->required();
  check_command check;
  CLI::App& check_app = *app.add_subcommand("check", "Check a cluster's config file");
  add_flag(check_app, "FILE", "", "The TOML file", check.file, parse_text);
  check_app.get_option("FILE")->required()->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  doctor_command doctor;
  CLI::App& doctor_app = *app.add_subcommand("doctor", "Check this machine, and say what to fix");
  add_doctor_flags(doctor_app, doctor);
  app.add_subcommand("shell", "Look at a running cluster and change it");
  certs_command certs;
  CLI::App& certs_app = *app.add_subcommand("certs", "Make a cluster's missing TLS certificates");
  add_flag(certs_app, "--config", "FILE", "The cluster's TOML file, which sets tls_dir", certs.file,
           parse_text);
  certs_app.get_option("--config")->required();
  app.add_subcommand("bench", "Measure any OpenAI-compatible server under load");
  app.add_subcommand("sim", "Replay a trace on simulated replicas, in virtual time");
  try {
    std::ranges::reverse(arguments); // CLI11 takes them from the back.
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return text_command{app.help()};
  } catch (const CLI::CallForVersion&) {
    return text_command{fmt::format("{}\n", build_name())};
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw config_error(fmt::format("{}; see `troupe {}--help`", error.what(),
                                   chosen.empty() ? "" : chosen.front()->get_name() + " "));
  }
  if (node_app.parsed()) {
    return node;
  }
  if (check_app.parsed()) {
    return check;
  }
  if (doctor_app.parsed()) {
    return doctor;
  }
  if (certs_app.parsed()) {
    return certs;
  }
  set_replica_counts(serve, split, settings.endpoint);
  set_probe(settings.endpoint.runtime, probe);
  check_flags_fit(settings.endpoint, std::nullopt);
  fill_defaults(settings);
  return settings;
}

} // namespace

void check_flags_fit(const config::endpoint_settings& endpoint,
                     std::optional<config::runtime_kind> found) {
  if (const auto misfits = config::misfits_of(endpoint, found); !misfits.empty()) {
    std::string flag(misfits.front().key);
    std::ranges::replace(flag, '_', '-');
    throw config_error(fmt::format("--{}: {}", flag, misfits.front().reason));
  }
}

command parse_command_line(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    throw config_error("give a command, such as serve; see `troupe --help`");
  }
  const std::string& name = arguments.front();
  if (name == worker_command_name) {
    return worker_command{};
  }
  if (name == actors::grammar_command_name) {
    return grammar_command{};
  }
  if (name == "shell") {
    return shell_arguments{{arguments.begin() + 1, arguments.end()}};
  }
  if (name == "bench") {
    return bench_arguments{{arguments.begin() + 1, arguments.end()}};
  }
  if (name == "sim") {
    return sim_arguments{{arguments.begin() + 1, arguments.end()}};
  }
  if (name == "serve" || name == "node" || name == "check" || name == "certs" || name == "doctor" ||
      name.starts_with('-')) {
    return parse_flags(std::move(arguments));
  }
  throw config_error(fmt::format("'{}' is not a command; see `troupe --help`", name));
}

} // namespace troupe::tools
