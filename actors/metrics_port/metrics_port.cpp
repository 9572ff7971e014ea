#include "actors/metrics_port/metrics_port.hpp"

#include <mutex>
#include <utility>

#include "actors/framework/spawn.hpp"
#include "transport/http/server.hpp"
#include "transport/openai/errors.hpp"

namespace troupe::actors {
namespace {

namespace http = transport::http;

class metrics_port {
public:
  metrics_port(view_watcher::pointer /*self*/, const metrics_port_settings& settings)
      : metrics_(settings.metrics),
        server_(settings.listener->socket.get(),
                {.handle = [this](const http::request& request,
                                  const auto& reply) { reply->send(answer(request)); },
                 .refuse = refuse},
                {.body_bytes = 0}, settings.https) {}

  void handle(view_changed news) {
    const std::scoped_lock lock(mutex_);
    view_.swap(news.view);
  }

private:
  static http::response refuse(const http::protocol_error& why) {
    return transport::openai::error_response(why);
  }

  http::response answer(const http::request& request) {
    if (request.method != "GET" || request.path != "/metrics") {
      return refuse(
          {http::status::not_found,
           "This node is no ingress and serves only GET /metrics; an ingress has the admin API."});
    }
    return metrics_->scrape(view().get());
  }

  std::shared_ptr<const cluster::cluster_view> view() {
    const std::scoped_lock lock(mutex_);
    return view_;
  }

  std::shared_ptr<const transport::telemetry::node_metrics> metrics_;
  std::mutex mutex_;
  std::shared_ptr<const cluster::cluster_view> view_;
  // Its thread uses the members above, so it comes last and ends first.
  http::server server_;
};

} // namespace

view_watcher spawn_metrics_port(caf::actor_system& system, metrics_port_settings settings) {
  return spawn_actor<view_watcher, metrics_port>(system, std::move(settings));
}

} // namespace troupe::actors
