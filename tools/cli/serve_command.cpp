#include "tools/cli/serve_command.hpp"

#include <chrono>
#include <memory>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/model_library/find_model.hpp"
#include "actors/node_supervisor/node_process.hpp"
#include "config/config_error.hpp"
#include "engine/encoder/encoder_model.hpp"
#include "tools/cli/build_name.hpp"
#include "tools/cli/command_line.hpp"
#include "tools/cli/launch.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::tools {
namespace {

void require_key(const std::string& variable) {
  if (!variable.empty() && !config::secret_from_environment(variable.c_str())) {
    throw config::config_error(
        fmt::format("--key-env: {} is not set; set it to the key of the remote API", variable));
  }
}

/// The admin API may turn a log on later, even where the environment names no folder for it.
std::filesystem::path request_log_dir(const config::serve_settings& settings) {
  try {
    return std::filesystem::absolute(settings.state_dir ? *settings.state_dir
                                                        : config::default_state_dir()) /
           "requests";
  } catch (const config::config_error&) {
    return std::filesystem::absolute("troupe-requests");
  }
}

std::string how_to_call(const config::endpoint_settings& endpoint,
                        const engine::model_source& source, const std::string& url) {
  const bool takes_tensors = source.runtime == config::runtime_kind::triton ||
                             endpoint.runtime.protocol == config::outside_protocol::open_inference;
  if (takes_tensors) {
    return fmt::format("Open Inference clients: {}/v2/models/{}", url, endpoint.name);
  }
  if (source.runtime == config::runtime_kind::mlflow ||
      (source.runtime == config::runtime_kind::onnx && !engine::is_encoder(source.folder))) {
    return fmt::format("MLflow clients: {0}/invocations. Open Inference clients: {0}/v2/models/{1}",
                       url, endpoint.name);
  }
  return fmt::format("OpenAI clients: base URL {}/v1, model {}", url, endpoint.name);
}

} // namespace

void run_serve(const config::serve_settings& settings) {
  if (!settings.api_key && !transport::is_loopback(settings.host)) {
    throw config::config_error(
        fmt::format("--host {} lets other machines connect, so give --api-key or set {}",
                    settings.host, config::api_key_variable));
  }
  require_key(settings.endpoint.runtime.key_env);
  const auto listener =
      std::make_shared<transport::listener>(transport::listen_on(settings.host, settings.port));
  const admin_access admin(
      [&] { return settings.state_dir ? *settings.state_dir : config::default_state_dir(); },
      "--state-dir", listener.get());
  const engine::model_source source = actors::find_model(settings.endpoint);
  check_flags_fit(settings.endpoint, source.runtime);
  transport::child_command worker_command = make_worker_command();
  if (settings.state_dir) {
    worker_command.withheld_paths = {
        std::filesystem::absolute(*settings.state_dir / "admin-token")};
  }

  const auto began = std::chrono::steady_clock::now();
  const auto announce = [&](const cluster::cluster_view& view) {
    spdlog::set_level(spdlog::level::info);
    say_replicas(view);
    say(fmt::format("  The admin token is in {}", admin.place()));
    say(fmt::format("  Its web page is at {}/ui", listener->url));
    if (settings.endpoint.request_log) {
      say(fmt::format("  Requests are logged in {}", request_log_dir(settings).string()));
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
    say(fmt::format("Ready in {:.2f} s. {}", taken.count(),
                    how_to_call(settings.endpoint, source, listener->url)));
  };
  // Until it is ready, a failure is said once, as the reason for exiting.
  spdlog::set_level(spdlog::level::warn);
  const config::node_settings self{
      .name = "local", .http = config::host_port{settings.host, settings.port}, .controller = true};
  say(fmt::format("Loading {}, listening on {}", settings.endpoint.name, listener->url));
  actors::run_node_process({
      .cluster = {.name = "serve",
                  .nodes = {self},
                  .endpoints = {settings.endpoint},
                  .cors_origins = settings.cors_origins},
      .self = self,
      .usage_dir = settings.state_dir,
      .load_dir = settings.state_dir ? std::optional(*settings.state_dir / "load") : std::nullopt,
      .request_log_dir = request_log_dir(settings),
      .http_listener = listener,
      .api_key = settings.api_key,
      .admin_token = admin.token(),
      .worker_command = std::move(worker_command),
      .first_model = source,
      .on_ready = announce,
      .build = std::string(build_name()),
  });
}

} // namespace troupe::tools
