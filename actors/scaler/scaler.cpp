#include "actors/scaler/scaler.hpp"

#include <thread>

#include "actors/framework/spawn.hpp"
#include "actors/scaler/machine_command.hpp"
#include "cluster/scaling/autoscaler.hpp"

namespace troupe::actors {

struct machine_command_ended {
  std::optional<std::string> failure;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::machine_command_ended)

namespace troupe::actors {
namespace {

using whole_scaler = scaler_actor::extend_with<accepts<machine_command_ended>>;

constexpr std::chrono::minutes saving_interval{5};

class scaler {
public:
  scaler(whole_scaler::pointer self, scaler_settings settings)
      : self_(self),
        settings_(std::move(settings)),
        core_(settings_.machines, settings_.archive->read()),
        next_saving_(now() + saving_interval) {}
  scaler(const scaler&) = delete;
  scaler& operator=(const scaler&) = delete;

  ~scaler() { save(); }

  void handle(const view_changed& news) {
    const cluster::cluster_view& view = *news.view;
    knows_endpoints_ = view.order.has_value();
    perform(core_.follow(view, now(), settings_.unix_time()));
    if (advice_ != core_.advice()) {
      advice_ = core_.advice();
      settings_.controller.send(scaling_advised{*advice_});
    }
    auto report = view.own().leads_in_term ? std::optional(core_.report()) : std::nullopt;
    if (report != view.own().scaling) {
      settings_.membership.send(report_scaling{std::move(report)});
    }
    if (now() >= next_saving_) {
      next_saving_ = now() + saving_interval;
      save();
    }
  }

  void handle(const machine_command_ended& news) {
    perform(core_.finish_order(news.failure, now()));
  }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void save() const {
    if (knows_endpoints_) {
      settings_.archive->keep_only(core_.memories());
    }
  }

  void perform(cluster::machine_effects effects) {
    for (auto& effect : effects) {
      std::visit([this](auto& details) { carry_out(std::move(details)); }, effect);
    }
  }

  void carry_out(cluster::machine_order order) {
    command_ = std::jthread([self = whole_scaler(self_), words = settings_.machines.command,
                             order = std::move(order)](const std::stop_token& stop) {
      caf::anon_send(self, machine_command_ended{run_machine_command(words, order, stop)});
    });
  }

  void carry_out(cluster::node_removed news) const {
    auto forget = [name = std::move(news.node)](cluster::desired_state& state,
                                                const cluster::cluster_view& /*view*/) {
      return std::erase_if(state.nodes,
                           [&](const auto& each) { return each.settings.name == name; }) > 0;
    };
    // If it is lost, the node is listed as down, and an operator can still forget it.
    settings_.controller.send(propose_change{std::move(forget), [](const auto& /*failure*/) {}});
  }

  void carry_out(cluster::event event) const {
    settings_.recorder.send(record_event{std::move(event)});
  }

  whole_scaler::pointer self_;
  scaler_settings settings_;
  cluster::autoscaler core_;
  std::optional<cluster::scaling_advice> advice_;
  cluster::time_point next_saving_;
  bool knows_endpoints_ = false;
  std::jthread command_;
};

} // namespace

scaler_actor spawn_scaler(caf::actor_system& system, scaler_settings settings) {
  return spawn_actor<whole_scaler, scaler>(system, std::move(settings));
}

} // namespace troupe::actors
