#include "tools/cli/launch.hpp"

#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "config/serve_settings.hpp"
#include "engine/types/ids.hpp"
#include "tools/cli/command_line.hpp"
#include "transport/console/log.hpp"
#include "transport/secrets/token_file.hpp"

namespace troupe::tools {
namespace {

/// As in "GPU 0 (NVIDIA H100), ". Empty for one worker on the CPU.
std::string hardware_of(const cluster::assignment* order) {
  std::string words;
  if (order == nullptr) {
    return words;
  }
  if (!order->ranks.empty()) {
    words = fmt::format("{} ranks, the first with ", order->ranks.size());
  }
  for (const engine::gpu_grant& gpu : order->grant.gpus) {
    words += fmt::format("GPU {} ({}), ", gpu.number, gpu.name);
  }
  return words;
}

std::string describe(const cluster::replica_view& replica) {
  if (!replica.facts) {
    return fmt::format("{}, {}", to_string(replica.state), replica.last_error.value_or("loading"));
  }
  const engine::replica_facts& facts = *replica.facts;
  if (facts.runtime == config::runtime_kind::remote) {
    return "runtime remote";
  }
  if (facts.runtime != config::runtime_kind::troupe) {
    return fmt::format("runtime {}, {} thread{}", to_string(facts.runtime), facts.threads,
                       facts.threads == 1 ? "" : "s");
  }
  return fmt::format("{} thread{}, context of {} tokens, KV cache for {}, {}", facts.threads,
                     facts.threads == 1 ? "" : "s", facts.max_context,
                     std::uint64_t{facts.kv_blocks} * engine::block_tokens, facts.numerics_id);
}

} // namespace

void say(const std::string& line) {
  if (transport::is_log_json()) {
    spdlog::info("{}", line.substr(std::min(line.find_first_not_of(' '), line.size())));
    return;
  }
  static_cast<void>(std::puts(line.c_str()));
  static_cast<void>(std::fflush(stdout));
}

void say_replicas(const cluster::cluster_view& view) {
  for (const cluster::replica_view& replica : view.replicas()) {
    const std::string role = replica.role == cluster::replica_role::both
                                 ? ""
                                 : fmt::format("{}, ", to_string(replica.role));
    say(fmt::format("  {}: {}{}{}", to_string(replica.id), role,
                    hardware_of(view.find_assignment(replica.node, replica.id)),
                    describe(replica)));
  }
}

admin_access::admin_access(const std::function<std::filesystem::path()>& state_dir,
                           std::string_view state_dir_setting, const transport::listener* port) {
  if (const auto token = config::secret_from_environment(config::admin_token_variable)) {
    token_ = *token;
    place_ = config::admin_token_variable;
    return;
  }
  const std::filesystem::path file = std::filesystem::absolute(state_dir()) / "admin-token";
  try {
    token_ = transport::read_or_make_token(file);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}; give another {}, or set {}", error.what(),
                                         state_dir_setting, config::admin_token_variable));
  }
  place_ = file;
  if (port != nullptr) {
    pointer_.emplace(*port, file);
  }
}

transport::child_command make_worker_command(std::vector<std::string> key_variables) {
  key_variables.insert(key_variables.end(), {config::admin_token_variable, config::api_key_variable,
                                             "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  return {
      // Unlike the program's path, this names the running build even after an upgrade.
      .program = "/proc/self/exe",
      .arguments = {"troupe", std::string(worker_command_name)},
      .withheld_variables = std::move(key_variables),
  };
}

} // namespace troupe::tools
