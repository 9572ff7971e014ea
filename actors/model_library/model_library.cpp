#include "actors/model_library/model_library.hpp"

#include "actors/framework/spawn.hpp"
#include "actors/model_library/model_exchange.hpp"
#include "cluster/models/model_shelf.hpp"

namespace troupe::actors {

struct fetch_ended {
  cluster::model_edition edition;
  cluster::fetch_result result;
};

struct files_changed {
  std::string version;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::fetch_ended)
TROUPE_LOCAL_MESSAGE(troupe::actors::files_changed)

namespace troupe::actors {
namespace {

using whole_library = model_library_actor::extend_with<accepts<fetch_ended, files_changed>>;

constexpr std::chrono::seconds check_interval{2};

class model_library {
public:
  model_library(whole_library::pointer self, model_library_settings settings)
      : self_(self), settings_(std::move(settings)) {
    if (settings_.exchange != nullptr) {
      settings_.exchange->connect([network = settings_.network](const auto& node, auto bytes) {
        network.send(send_to_peer{node, channel::models, std::move(bytes)});
      });
    }
  }

  void handle(const view_changed& news) {
    view_ = news.view;
    if (!shelf_) {
      shelf_.emplace(*view_);
    }
    follow(false);
    if (settings_.exchange != nullptr && now() >= next_check_) {
      next_check_ = now() + check_interval;
      settings_.exchange->check_files([library = whole_library(self_)](const auto& version) {
        caf::anon_send(library, files_changed{version});
      });
    }
  }

  void handle(fetch_ended news) {
    run(shelf_->end_fetch(news.edition, std::move(news.result), now()));
    follow(true);
  }

  void handle(const files_changed& news) {
    run(shelf_->spoil(news.version));
    follow(false);
  }

  void handle(const peer_frame& news) const {
    if (settings_.exchange != nullptr) {
      settings_.exchange->receive(news.node, news.bytes);
    }
  }

  void handle(const peer_lost& news) const {
    if (settings_.exchange != nullptr) {
      settings_.exchange->lose(news.node);
    }
  }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void follow(bool has_news) {
    cluster::shelf_effects effects = shelf_->follow(*view_, now());
    tell_needs();
    run(std::move(effects));
    if (settings_.exchange != nullptr) {
      settings_.exchange->offer_only(shelf_->versions_held());
      if (const auto found = shelf_->versions_found()) {
        settings_.exchange->keep_only(*found);
      }
    }
    const cluster::node_status& shown = view_->own();
    report_models report{.summaries = shelf_->summaries(), .claims = shelf_->claims()};
    if (has_news || report.summaries != shown.models || report.claims != shown.claims) {
      report.sources = shelf_->sources();
      settings_.membership.send(std::move(report));
    }
  }

  void tell_needs() {
    // Without the leader's word, no endpoint seems to be deployed.
    if (!view_->order) {
      return;
    }
    if (cluster::cache_needs needs = shelf_->needs(); needs != needs_) {
      needs_ = needs;
      settings_.fetch({.task = std::move(needs)}, [](const cluster::fetch_result&) {});
    }
  }

  void run(cluster::shelf_effects effects) const {
    for (auto& effect : effects) {
      if (const auto* order = std::get_if<cluster::fetch_order>(&effect)) {
        settings_.fetch(*order,
                        [library = whole_library(self_), edition = order->edition](auto result) {
                          caf::anon_send(library, fetch_ended{edition, std::move(result)});
                        });
      } else {
        settings_.recorder.send(record_event{std::get<cluster::event>(std::move(effect))});
      }
    }
  }

  whole_library::pointer self_;
  model_library_settings settings_;
  std::shared_ptr<const cluster::cluster_view> view_;
  /// Absent until the first view.
  std::optional<cluster::model_shelf> shelf_;
  /// As last told.
  cluster::cache_needs needs_;
  cluster::time_point next_check_ = cluster::time_point::min();
};

} // namespace

model_library_actor spawn_model_library(caf::actor_system& system,
                                        model_library_settings settings) {
  return spawn_actor<whole_library, model_library>(system, std::move(settings));
}

} // namespace troupe::actors
