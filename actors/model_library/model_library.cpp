#include "actors/model_library/model_library.hpp"

#include <algorithm>
#include <set>

#include "actors/framework/spawn.hpp"
#include "cluster/replicas/restart_backoff.hpp"

namespace troupe::actors {

struct fetch_ended {
  std::string model;
  std::variant<fetched_model, std::string> result;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::fetch_ended)

namespace troupe::actors {
namespace {

using whole_library = model_library_actor::extend_with<accepts<fetch_ended>>;

std::set<std::string> models_wanted(const cluster::cluster_view& view) {
  const cluster::node_status& own = view.own();
  std::set<std::string> models;
  for (const cluster::assignment& each : own.assignments) {
    models.insert(each.settings.model);
  }
  // Placing a replica takes its model's size, so the leader must not depend on an ingress for it.
  const bool is_only_surveyor =
      own.leads_in_term && std::ranges::none_of(view.nodes, [](auto& node) {
        return node.state != cluster::node_state::down && node.status.settings.http;
      });
  if (own.settings.http || is_only_surveyor) {
    for (const cluster::endpoint_record& each : view.desired().endpoints) {
      models.insert(each.settings.model);
    }
    // An endpoint's earlier model serves until its latest one does.
    for (const cluster::replica_view& each : view.replicas()) {
      models.insert(each.model);
    }
  }
  return models;
}

class model_library {
public:
  model_library(whole_library::pointer self, model_library_settings settings)
      : self_(self), settings_(std::move(settings)) {}

  void handle(const view_changed& news) {
    if (!std::exchange(has_seen_a_view_, true)) {
      take_over(*news.view);
    }
    const std::set<std::string> wanted = models_wanted(*news.view);
    std::erase_if(shelf_, [&](const auto& each) {
      return !wanted.contains(each.first) && !each.second.is_fetching;
    });
    for (const std::string& model : wanted) {
      entry& book = shelf_[model];
      if (!book.fetched && !book.is_fetching && self_->clock().now() >= book.next_try) {
        book.is_fetching = true;
        settings_.fetch(model, [library = whole_library(self_), model](auto result) {
          caf::anon_send(library, fetch_ended{model, std::move(result)});
        });
      }
    }
    if (report_models report = holdings(); report.summaries != news.view->own().models) {
      settings_.membership.send(std::move(report));
    }
  }

  void handle(fetch_ended news) {
    entry& book = shelf_.at(news.model);
    book.is_fetching = false;
    if (auto* fetched = std::get_if<fetched_model>(&news.result)) {
      book.fetched = std::move(*fetched);
    } else {
      book.error = std::get<std::string>(news.result);
      book.next_try = self_->clock().now() + book.backoff.after_failed_start();
    }
    settings_.membership.send(holdings());
  }

private:
  struct entry {
    std::optional<fetched_model> fetched;
    std::optional<std::string> error;
    bool is_fetching = false;
    cluster::time_point next_try = cluster::time_point::min();
    cluster::restart_backoff backoff;
  };

  /// From the library that ran before this one, if any.
  void take_over(const cluster::cluster_view& view) {
    for (const cluster::model_summary& summary : view.own().models) {
      if (const auto source = view.sources.find(summary.model); source != view.sources.end()) {
        shelf_[summary.model].fetched = {source->second, summary.parameters};
      }
    }
  }

  [[nodiscard]] report_models holdings() const {
    report_models report;
    for (const auto& [model, book] : shelf_) {
      if (book.fetched) {
        report.summaries.push_back({model, book.fetched->parameters});
        report.sources.emplace(model, book.fetched->source);
      } else if (book.error) {
        report.summaries.push_back({model, 0, book.error});
      }
    }
    return report;
  }

  whole_library::pointer self_;
  model_library_settings settings_;
  std::map<std::string, entry> shelf_;
  bool has_seen_a_view_ = false;
};

} // namespace

model_library_actor spawn_model_library(caf::actor_system& system,
                                        model_library_settings settings) {
  return spawn_actor<whole_library, model_library>(system, std::move(settings));
}

} // namespace troupe::actors
