#include "actors/recorder/recorder.hpp"

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "transport/console/log.hpp"
#include "transport/console/one_line.hpp"
#include "transport/wire/admin_messages.hpp"

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

constexpr std::chrono::seconds catch_up_interval{2};
constexpr std::size_t events_per_batch = 200;
constexpr std::size_t max_event_text_bytes = 2000;

void shorten(std::string& text) {
  if (text.size() > max_event_text_bytes) {
    text.resize(max_event_text_bytes);
    text += "...";
  }
}

void log_event(const cluster::event& what) {
  const transport::log_fields fields({{"event", what.kind}, {"subject", what.subject}});
  spdlog::info("{}",
               transport::one_line(what.message + (what.by.empty() ? "" : ", by " + what.by)));
}

class recorder {
public:
  recorder(recorder_actor::pointer self, recorder_settings settings)
      : self_(self), settings_(std::move(settings)), archive_(*settings_.archive) {}

  void handle(record_event news) {
    cluster::event& what = news.event;
    shorten(what.subject);
    shorten(what.message);
    what.node = settings_.node;
    what.unix_time = settings_.unix_time();
    log_event(what);
    const std::uint64_t previous = archive_.latest_from(settings_.node);
    const wire::event_batch batch{previous, {archive_.add(what, std::nullopt, what.unix_time)}};
    for (const std::string& peer : peers_) {
      tell(peer, batch);
    }
  }

  void handle(const view_changed& news) {
    const bool is_due = self_->clock().now() >= next_catch_up_;
    if (is_due) {
      next_catch_up_ = self_->clock().now() + catch_up_interval;
    }
    peers_.clear();
    for (const cluster::node_view& node : news.view->nodes) {
      if (node.is_alive() && node.name() != settings_.node) {
        peers_.push_back(node.name());
        if (is_due) {
          catch_up_with(node.name());
        }
      }
    }
  }

  void handle(const peer_frame& news) {
    try {
      if (auto message = wire::decode_events(news.bytes)) {
        std::visit([&](auto& body) { receive(news.node, std::move(body)); }, *message);
      }
    } catch (const wire::wire_error& error) {
      spdlog::warn("cannot read the events of node {}: {}", news.node, error.what());
    }
  }

  /// The next catch-up fetches what was lost.
  void handle(const peer_lost& /*news*/) {}

private:
  void receive(const std::string& peer, wire::events_wanted wanted) const {
    std::vector<cluster::kept_event> events =
        archive_.find({.after = wanted.after, .limit = events_per_batch, .node = settings_.node});
    if (!events.empty()) {
      tell(peer, wire::event_batch{wanted.after, std::move(events)});
    }
  }

  void receive(const std::string& peer, wire::event_batch batch) const {
    const std::uint64_t known = archive_.latest_from(peer);
    if (batch.after > known) {
      catch_up_with(peer);
      return;
    }
    for (cluster::kept_event& entry : batch.events) {
      if (entry.origin_cursor > known) {
        entry.what.node = peer;
        archive_.add(std::move(entry.what), entry.origin_cursor, settings_.unix_time());
      }
    }
    if (batch.events.size() >= events_per_batch && archive_.latest_from(peer) > known) {
      catch_up_with(peer);
    }
  }

  void catch_up_with(const std::string& peer) const {
    tell(peer, wire::events_wanted{archive_.latest_from(peer)});
  }

  void tell(const std::string& peer, const wire::events_message& message) const {
    settings_.network.send(send_to_peer{peer, channel::events, wire::encode_events(message)});
  }

  recorder_actor::pointer self_;
  recorder_settings settings_;
  event_archive& archive_;
  /// Those that are alive.
  std::vector<std::string> peers_;
  cluster::time_point next_catch_up_ = cluster::time_point::min();
};

} // namespace

std::chrono::milliseconds unix_time_now() {
  return std::chrono::floor<std::chrono::milliseconds>(
      std::chrono::system_clock::now().time_since_epoch());
}

recorder_actor spawn_recorder(caf::actor_system& system, recorder_settings settings) {
  return spawn_actor<recorder_actor, recorder>(system, std::move(settings));
}

} // namespace troupe::actors
