#include "tools/cli/serve_command.hpp"

#include <chrono>
#include <memory>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/model_library/fetch_threads.hpp"
#include "actors/node_supervisor/node_process.hpp"
#include "config/config_error.hpp"
#include "tools/cli/launch.hpp"
#include "transport/hub/resolve_model.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::tools {

void run_serve(const config::serve_settings& settings) {
  if (!settings.api_key && !transport::is_loopback(settings.host)) {
    throw config::config_error(
        fmt::format("--host {} lets other machines connect, so give --api-key or set {}",
                    settings.host, config::api_key_variable));
  }
  const auto listener =
      std::make_shared<transport::listener>(transport::listen_on(settings.host, settings.port));
  const admin_access admin(
      [&] { return settings.state_dir ? *settings.state_dir : config::default_state_dir(); },
      "--state-dir", listener.get());
  const engine::model_source source =
      transport::resolve_model(settings.endpoint.model, transport::progress_printer());

  const auto began = std::chrono::steady_clock::now();
  const auto announce = [&](const cluster::cluster_view& view) {
    spdlog::set_level(spdlog::level::info);
    say_replicas(view);
    say(fmt::format("  The admin token is in {}", admin.place()));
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
      .admin_token = admin.token(),
      .worker_command = make_worker_command(),
      .resolve_model =
          [&](const std::string& model, const std::stop_token& stop) {
            return model == settings.endpoint.model ? source
                                                    : actors::resolve_from_hub(model, stop);
          },
      .on_ready = announce,
  });
}

} // namespace troupe::tools
