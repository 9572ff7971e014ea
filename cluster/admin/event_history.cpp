#include "cluster/admin/event_history.hpp"

#include <algorithm>
#include <utility>

namespace troupe::cluster {
namespace {

bool matches(const event_query& query, const event& what) {
  const auto allows = [](const std::optional<std::string>& wanted, const std::string& value) {
    return !wanted || *wanted == value;
  };
  return allows(query.kind, what.kind) && allows(query.subject, what.subject) &&
         allows(query.node, what.node) && allows(query.by, what.by);
}

template <class Iterator>
std::vector<kept_event> first_matches(const event_query& query, Iterator next,
                                      const Iterator& end) {
  std::vector<kept_event> found;
  for (; next != end && found.size() < query.limit; ++next) {
    if (matches(query, next->what)) {
      found.push_back(*next);
    }
  }
  return found;
}

} // namespace

event_history::event_history(std::vector<kept_event> earlier) {
  for (kept_event& entry : earlier) {
    if (entries_.empty() || entry.cursor > entries_.back().cursor) {
      keep(std::move(entry));
    }
  }
}

const kept_event& event_history::add(event what, std::optional<std::uint64_t> origin_cursor,
                                     std::chrono::milliseconds unix_time) {
  const auto by_time = static_cast<std::uint64_t>(std::chrono::microseconds(unix_time).count());
  const std::uint64_t cursor = std::max(by_time, entries_.empty() ? 1 : entries_.back().cursor + 1);
  keep({cursor, origin_cursor.value_or(cursor), std::move(what)});
  return entries_.back();
}

std::uint64_t event_history::latest_from(const std::string& node) const {
  const auto found = latest_.find(node);
  return found == latest_.end() ? 0 : found->second;
}

std::vector<kept_event> event_history::find(const event_query& query) const {
  if (query.after) {
    const auto first = std::ranges::upper_bound(entries_, *query.after, {}, &kept_event::cursor);
    return first_matches(query, first, entries_.end());
  }
  std::vector<kept_event> found = first_matches(query, entries_.rbegin(), entries_.rend());
  std::ranges::reverse(found);
  return found;
}

void event_history::keep(kept_event entry) {
  latest_[entry.what.node] = entry.origin_cursor;
  entries_.push_back(std::move(entry));
  if (entries_.size() > event_capacity) {
    entries_.pop_front();
  }
}

} // namespace troupe::cluster
