#include "tools/cli/serve_command.hpp"

#include <chrono>
#include <cstdio>
#include <memory>
#include <stdexcept>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/node_supervisor/node_process.hpp"
#include "config/config_error.hpp"
#include "engine/types/ids.hpp"
#include "tools/cli/command_line.hpp"
#include "transport/hub/resolve_model.hpp"
#include "transport/secrets/token_file.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::tools {
namespace {

/// Scripts wait for these lines, so none may linger in a buffer; and none is worth failing for.
void say(const std::string& line) {
  static_cast<void>(std::puts(line.c_str()));
  static_cast<void>(std::fflush(stdout));
}

struct admin_access {
  std::string token;
  /// Where the user finds it.
  std::string place;
};

admin_access find_admin_token(const config::serve_settings& settings) {
  if (settings.admin_token) {
    return {*settings.admin_token, config::admin_token_variable};
  }
  const std::filesystem::path file =
      std::filesystem::absolute(settings.state_dir ? *settings.state_dir
                                                   : config::default_state_dir()) /
      "admin-token";
  try {
    return {transport::read_or_make_token(file), file};
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}; give another --state-dir, or set {}", error.what(),
                                         config::admin_token_variable));
  }
}

transport::child_command make_worker_command() {
  return {
      // Unlike the program's path, this names the running build even after an upgrade.
      .program = "/proc/self/exe",
      .arguments = {"troupe", std::string(worker_command_name)},
      .withheld_variables = {config::admin_token_variable, config::api_key_variable, "HF_TOKEN",
                             "HUGGING_FACE_HUB_TOKEN"},
  };
}

std::string describe(const cluster::replica_view& replica) {
  if (!replica.facts) {
    return fmt::format("{}, {}", to_string(replica.state), replica.last_error.value_or("loading"));
  }
  const engine::replica_facts& facts = *replica.facts;
  return fmt::format("{} thread{}, context of {} tokens, KV cache for {}, {}", facts.threads,
                     facts.threads == 1 ? "" : "s", facts.max_context,
                     std::uint64_t{facts.kv_blocks} * engine::block_tokens, facts.numerics_id);
}

} // namespace

void run_serve(const config::serve_settings& settings) {
  if (!settings.api_key && !transport::is_loopback(settings.host)) {
    throw config::config_error(
        fmt::format("--host {} lets other machines connect, so give --api-key or set {}",
                    settings.host, config::api_key_variable));
  }
  const auto listener =
      std::make_shared<transport::listener>(transport::listen_on(settings.host, settings.port));
  const admin_access admin = find_admin_token(settings);
  const engine::model_source source =
      transport::resolve_model(settings.endpoint.model, transport::progress_printer());

  const auto began = std::chrono::steady_clock::now();
  const auto announce = [&](const cluster::cluster_view& view) {
    spdlog::set_level(spdlog::level::info);
    for (const cluster::replica_view& replica : view.replicas()) {
      say(fmt::format("  {}: {}", to_string(replica.id), describe(replica)));
    }
    say(fmt::format("  The admin token is in {}", admin.place));
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
    say(fmt::format("Ready in {:.2f} s. OpenAI clients: base URL {}/v1, model {}", taken.count(),
                    listener->url, settings.endpoint.name));
  };
  // Until it is ready, a failure is said once, as the reason for exiting.
  spdlog::set_level(spdlog::level::warn);
  const config::node_settings self{
      .name = "local", .http = config::host_port{settings.host, settings.port}, .controller = true};
  say(fmt::format("Loading {}, listening on {}", settings.endpoint.name, listener->url));
  actors::run_node_process({
      .cluster = {.name = "serve", .nodes = {self}, .endpoints = {settings.endpoint}},
      .self = self,
      .http_listener = listener,
      .api_key = settings.api_key,
      .admin_token = admin.token,
      .worker_command = make_worker_command(),
      .resolve_model = [&](const auto&... /*model_and_stop*/) { return source; },
      .on_ready = announce,
  });
}

} // namespace troupe::tools
