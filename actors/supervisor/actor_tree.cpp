#include "actors/supervisor/actor_tree.hpp"

#include <algorithm>

namespace troupe::actors {
namespace {

bool is_within(std::string_view path, std::string_view ancestor) {
  return path.starts_with(ancestor) &&
         (path.size() == ancestor.size() || path[ancestor.size()] == '/');
}

} // namespace

void actor_tree::set(cluster::actor_view view, const caf::actor& actor) {
  const std::scoped_lock lock(mutex_);
  const std::string_view parent = std::string_view(view.path).substr(0, view.path.rfind('/'));
  auto place = entries_.end();
  for (auto next = entries_.begin(); next != entries_.end(); ++next) {
    if (next->view.path == view.path) {
      *next = {std::move(view), actor.address()};
      return;
    }
    if (is_within(next->view.path, parent)) {
      place = next + 1;
    }
  }
  // A new supervisor may list its children before its own parent has listed it.
  const auto first_child = std::ranges::find_if(
      entries_, [&](const entry& each) { return is_within(each.view.path, view.path); });
  entries_.insert(std::min(place, first_child), {std::move(view), actor.address()});
}

void actor_tree::remove(std::string_view path) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const entry& each) { return is_within(each.view.path, path); });
}

std::vector<cluster::actor_view> actor_tree::views() const {
  const std::scoped_lock lock(mutex_);
  std::vector<cluster::actor_view> views;
  views.reserve(entries_.size());
  for (const entry& each : entries_) {
    views.push_back(each.view);
  }
  return views;
}

bool actor_tree::kill(std::string_view path) const {
  caf::actor victim;
  {
    const std::scoped_lock lock(mutex_);
    for (const entry& each : entries_) {
      if (each.view.path == path) {
        victim = caf::actor_cast<caf::actor>(each.actor);
      }
    }
  }
  if (victim) {
    caf::anon_send_exit(victim, caf::exit_reason::kill);
  }
  return static_cast<bool>(victim);
}

} // namespace troupe::actors
