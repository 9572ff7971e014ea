#include "cluster/supervision/restart_policy.hpp"

#include <algorithm>

namespace troupe::cluster {

std::string_view to_string(restart_strategy strategy) {
  return strategy == restart_strategy::one_for_one ? "one-for-one" : "one-for-all";
}

restart_policy::restart_policy(restart_strategy strategy, std::size_t children)
    : strategy_(strategy), children_(children) {}

supervision_effects restart_policy::tick(time_point now) {
  supervision_effects effects;
  if (std::ranges::count(children_, phase::stopping, &child_state::at) > 0) {
    return effects;
  }
  for (std::size_t index = 0; index < children_.size(); ++index) {
    child_state& child = children_[index];
    if (child.at == phase::waiting && child.when <= now) {
      child.at = phase::running;
      child.when = now;
      effects.emplace_back(start_child{index});
    }
  }
  return effects;
}

supervision_effects restart_policy::ended(std::size_t child, time_point now, bool may_escalate) {
  child_state& subject = children_.at(child);
  if (subject.at == phase::dismissed) {
    return {};
  }
  if (subject.at == phase::stopping) {
    subject.at = phase::waiting;
    return tick(now);
  }
  const time_point due = now + subject.backoff.after_crash(now - subject.when);
  if (may_escalate && subject.backoff.recent_crashes() >= max_failures) {
    return {escalate{child}};
  }
  subject.at = phase::waiting;
  subject.when = due;
  supervision_effects effects;
  if (strategy_ == restart_strategy::one_for_all) {
    for (std::size_t index = children_.size(); index-- > 0;) {
      if (is_running(index)) {
        children_[index].at = phase::stopping;
        children_[index].when = due;
        effects.emplace_back(stop_child{index});
      }
    }
  }
  effects.emplace_back(wake_at{due});
  return effects;
}

supervision_effects restart_policy::dismiss(std::size_t child) {
  const bool was_running = is_running(child);
  children_.at(child).at = phase::dismissed;
  return was_running ? supervision_effects{stop_child{child}} : supervision_effects{};
}

bool restart_policy::is_running(std::size_t child) const {
  return children_.at(child).at == phase::running;
}

} // namespace troupe::cluster
