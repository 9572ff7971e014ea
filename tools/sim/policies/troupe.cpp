#include "tools/sim/policies/catalog.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>
#include <variant>

#include "actors/router_shard/request_outline.hpp"
#include "cluster/cost/output_predictor.hpp"
#include "cluster/routing/router.hpp"
#include "cluster/sharding/sharder.hpp"
#include "tools/sim/policies/simulated_view.hpp"

namespace troupe::tools::sim {
namespace {

/// The production router and sharder, with what their actors and the ingress do around them.
/// Ingresses take turns at the requests. Each node sends its status once a second, and each ingress
/// makes a view of the latest ones once a second, all at moments of their own.
class troupe_policy final : public policy {
public:
  troupe_policy(fleet_port& fleet, const fleet_settings& settings)
      : fleet_(fleet), view_(simulated_view(settings)), ingresses_(settings.ingresses) {
    sharder_.follow(sites_in(view_), dawn);
    for (std::size_t index = 0; index < ingresses_.size(); ++index) {
      show_view(index, dawn);
    }
  }

  void arrive(engine::sequence_id id, engine::sequence_request&& sequence,
              time_point now) override {
    beats_.stir(now);
    ingress& door = ingress_of(id);
    cluster::route_request request = actors::outline_request(
        attempt_of(id), simulated_endpoint, {&sequence, 1},
        {.model = simulated_endpoint,
         .claim = {.expected_output_tokens = door.predictor.expect(sequence)}});
    unplaced_.emplace(id, std::move(sequence));
    output_tokens_.resize(static_cast<std::size_t>(id) + 1);
    perform(door.router.route(std::move(request), now));
  }

  void hear(std::size_t /*replica*/, std::vector<engine::sequence_update> updates,
            time_point now) override {
    beats_.stir(now);
    for (engine::sequence_update& update : updates) {
      const engine::sequence_id id = update.id;
      output_tokens_[static_cast<std::size_t>(id)] += update.tokens.size();
      ingress_of(id).heard.push_back({.attempt = attempt_of(id), .update = std::move(update)});
    }
    for (ingress& door : ingresses_) {
      if (!door.heard.empty()) {
        pass_on_output(door, now);
      }
    }
  }

  [[nodiscard]] std::optional<time_point> next_wake() const override {
    std::optional<time_point> first = beats_.next();
    for (const ingress& door : ingresses_) {
      if (const auto alarm = door.alarm(); alarm && (!first || *alarm < *first)) {
        first = alarm;
      }
    }
    return first;
  }

  void wake(time_point now) override {
    if (const auto beat = beats_.next(); beat && *beat <= now) {
      keep_time(beats_.beat(), now);
    }
    for (ingress& door : ingresses_) {
      if (const auto alarm = door.alarm(); alarm && *alarm <= now) {
        door.rang_at = now;
        perform(door.router.expire(now));
      }
    }
  }

private:
  static constexpr std::uint64_t beats_per_second = 10;
  static constexpr std::uint64_t beats_per_shard_report = 2 * beats_per_second;
  /// Long enough for every moving average of load to have faded.
  static constexpr std::chrono::minutes linger{10};
  /// A timer is no finer than this.
  static constexpr std::chrono::microseconds alarm_gap{100};

  struct ingress {
    cluster::router router;
    cluster::output_predictor predictor;
    /// Of the step that has just ended.
    std::vector<cluster::attempt_update> heard;
    time_point rang_at;

    [[nodiscard]] std::optional<time_point> alarm() const {
      const auto deadline = router.next_deadline();
      return deadline ? std::optional(std::max(*deadline, rang_at + alarm_gap)) : std::nullopt;
    }
  };

  static cluster::attempt_id attempt_of(engine::sequence_id id) {
    return {.request = cluster::request_id{static_cast<std::uint64_t>(id)}};
  }

  static engine::sequence_id sequence_of(cluster::attempt_id attempt) {
    return engine::sequence_id{static_cast<std::uint64_t>(attempt.request)};
  }

  ingress& ingress_of(engine::sequence_id id) {
    return ingresses_[static_cast<std::size_t>(id) % ingresses_.size()];
  }

  void pass_on_output(ingress& door, time_point now) {
    perform(door.router.progress(cluster::progress_in(door.heard), now));
    for (const auto& [attempt, sequence, update] : door.heard) {
      if (!update.end) {
        continue;
      }
      if (!update.tokens.empty()) {
        door.predictor.learn(output_tokens_[static_cast<std::size_t>(update.id)]);
      }
      perform(door.router.finish(attempt, now));
    }
    door.heard.clear();
  }

  void keep_time(std::uint64_t beat, time_point now) {
    const std::uint64_t phase = beat % beats_per_second;
    const auto workers = std::span(view_.nodes).subspan(ingresses_.size());
    for (auto index = phase; index < workers.size(); index += beats_per_second) {
      workers[index].status.replicas.front().load = fleet_.load(index);
    }
    for (auto index = phase; index < ingresses_.size(); index += beats_per_second) {
      show_view(index, now);
      if (beat % beats_per_shard_report == phase) {
        for (const cluster::shard_load& load : ingresses_[index].router.take_loads(now)) {
          sharder_.report(load, now);
        }
      }
    }
    if (phase == 0 && sharder_.tick(now)) {
      for (ingress& door : ingresses_) {
        door.router.adopt(sharder_.plan());
      }
    }
  }

  void show_view(std::size_t index, time_point now) {
    view_.self = view_.nodes[index].name();
    perform(ingresses_[index].router.follow(view_, now));
  }

  void perform(const cluster::route_effects& effects) {
    for (const cluster::route_effect& effect : effects) {
      if (const auto* placed = std::get_if<cluster::place_attempt>(&effect)) {
        const engine::sequence_id id = sequence_of(placed->attempt);
        engine::sequence_request& sequence = unplaced_.at(id);
        actors::prepare_sequences(*placed, {&sequence, 1});
        fleet_.send(placed->target.replica.index, id, std::move(sequence));
        unplaced_.erase(id);
      } else if (const auto* failed = std::get_if<cluster::fail_attempt>(&effect)) {
        unplaced_.erase(sequence_of(failed->attempt));
        fleet_.refuse(sequence_of(failed->attempt));
      }
    }
  }

  fleet_port& fleet_;
  /// With each node's latest status.
  cluster::cluster_view view_;
  std::deque<ingress> ingresses_;
  cluster::sharder sharder_{{.endpoint = simulated_endpoint}};
  std::unordered_map<engine::sequence_id, engine::sequence_request> unplaced_;
  /// By id: what clients have been sent so far.
  std::vector<std::uint32_t> output_tokens_;
  metronome beats_{duration(std::chrono::seconds(1)) / beats_per_second, linger};
};

} // namespace

std::unique_ptr<policy> make_troupe(fleet_port& fleet, const fleet_settings& settings) {
  return std::make_unique<troupe_policy>(fleet, settings);
}

} // namespace troupe::tools::sim
