#include "actors/supervisor/supervisor.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>

#include "actors/framework/spawn.hpp"

namespace troupe::actors {

struct children_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::children_due)

namespace troupe::actors {
namespace {

using whole_supervisor = supervisor_actor::extend_with<accepts<children_due>>;

void vacate(const child_spec& spec) {
  if (spec.slot) {
    spec.slot->vacate();
  }
  std::ranges::for_each(spec.children, vacate);
}

class supervisor {
public:
  supervisor(whole_supervisor::pointer self, supervisor_settings settings)
      : self_(self),
        settings_(std::move(settings)),
        policy_(settings_.spec.strategy, settings_.spec.children.size()) {
    for (const child_spec& spec : settings_.spec.children) {
      children_.push_back({{.path = settings_.path + "/" + spec.name,
                            .strategy = std::string(spec.start ? "" : to_string(spec.strategy))}});
    }
    handle(children_due{});
  }
  supervisor(const supervisor&) = delete;
  supervisor& operator=(const supervisor&) = delete;

  ~supervisor() {
    for (const child& each : std::views::reverse(children_)) {
      settings_.tree->remove(each.view.path);
      if (each.actor) {
        stop_actor(each.actor);
      }
    }
  }

  void handle(children_due /*tick*/) { perform(policy_.tick(now())); }

  void handle(const dismiss_child& order) {
    for (std::size_t index = 0; index < children_.size(); ++index) {
      if (settings_.spec.children[index].name == order.name) {
        perform(policy_.dismiss(index));
      }
    }
  }

  void handle_down(const caf::down_msg& down) {
    for (std::size_t index = 0; index < children_.size(); ++index) {
      child& each = children_[index];
      if (each.actor.address() != down.source) {
        continue;
      }
      if (policy_.is_running(index)) {
        each.view.last_error = describe_end(self_->system(), down.reason);
        each.has_failed = true;
      }
      each.actor = nullptr;
      show(each);
      // An operator who restarts one actor again and again does not mean to end the node.
      const bool is_root = settings_.path.find('/') == std::string::npos;
      perform(policy_.ended(index, now(), !is_root || down.reason != caf::exit_reason::kill));
      return;
    }
  }

private:
  struct child {
    cluster::actor_view view;
    caf::actor actor;
    bool has_run = false;
    /// Not yet recorded.
    bool has_failed = false;
  };

  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void perform(const cluster::supervision_effects& effects) {
    // Children that start together may write to each other from their first moment.
    for (const cluster::supervision_effect& effect : effects) {
      if (const auto* start = std::get_if<cluster::start_child>(&effect)) {
        vacate(settings_.spec.children[start->child]);
      }
    }
    for (const cluster::supervision_effect& effect : effects) {
      std::visit([this](const auto& details) { carry_out(details); }, effect);
    }
  }

  void carry_out(cluster::start_child effect) {
    const child_spec& spec = settings_.spec.children[effect.child];
    child& subject = children_[effect.child];
    if (spec.start) {
      subject.actor = spec.start(self_->system());
      spec.slot->fill(subject.actor);
    } else {
      subject.actor = caf::actor_cast<caf::actor>(spawn_supervisor(
          self_->system(),
          {subject.view.path, spec, settings_.tree, settings_.recorder, settings_.observer}));
    }
    self_->monitor(subject.actor);
    const bool is_restart = std::exchange(subject.has_run, true);
    subject.view.restarts += is_restart ? 1 : 0;
    show(subject);
    // Only now, since the child may be the recorder.
    if (std::exchange(subject.has_failed, false)) {
      settings_.recorder.send(
          record_event{{"actor_failed", subject.view.path,
                        fmt::format("actor {} failed, and is restarted: {}", subject.view.path,
                                    subject.view.last_error.value_or(""))}});
    }
    if (is_restart) {
      settings_.observer.send(child_restarted{});
    }
  }

  void carry_out(cluster::stop_child effect) { stop_actor(children_[effect.child].actor); }

  void carry_out(cluster::wake_at effect) {
    self_->scheduled_send(self_, effect.when, children_due{});
  }

  void carry_out(cluster::escalate effect) {
    const cluster::actor_view& culprit = children_[effect.child].view;
    self_->quit(caf::make_error(
        caf::sec::runtime_error,
        fmt::format("{} failed {} times in a row, last with: {}", culprit.path,
                    cluster::restart_policy::max_failures, culprit.last_error.value_or(""))));
  }

  void show(child& subject) {
    subject.view.is_running = static_cast<bool>(subject.actor);
    settings_.tree->set(subject.view, subject.actor);
  }

  whole_supervisor::pointer self_;
  supervisor_settings settings_;
  cluster::restart_policy policy_;
  std::vector<child> children_;
};

} // namespace

supervisor_actor spawn_supervisor(caf::actor_system& system, supervisor_settings settings) {
  return spawn_actor<whole_supervisor, supervisor>(system, std::move(settings));
}

std::string describe_end(const caf::actor_system& system, const caf::error& reason) {
  if (reason == caf::exit_reason::kill) {
    return "it was killed";
  }
  if (reason && reason.context().match_elements<std::string>()) {
    return reason.context().get_as<std::string>(0);
  }
  return reason ? system.render(reason) : "it ended by itself";
}

} // namespace troupe::actors
