#include "cluster/metering/request_journal.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace troupe::cluster {
namespace {

/// A reply's body has it after a prefix of its dialect, as in `chatcmpl-`.
std::optional<request_id> request_id_in(std::string_view label) {
  constexpr std::size_t digits = 16;
  constexpr int base = 16;
  const std::string_view text = label.substr(label.rfind('-') + 1);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  const bool is_id = text.size() == digits && error == std::errc() && end == text.end();
  return is_id ? std::optional(request_id{number}) : std::nullopt;
}

} // namespace

request_record& request_journal::open(request_record record) {
  const request_id id = record.id;
  return records_.insert_or_assign(id, std::move(record)).first->second;
}

void request_journal::close(request_id id) {
  using enum request_outcome;
  const request_outcome outcome = records_.at(id).outcome;
  const bool is_refusal = outcome == invalid || outcome == limited || outcome == overloaded;
  std::deque<request_id>& ended = is_refusal ? refused_ : served_;
  ended.push_back(id);
  if (ended.size() > journal_capacity) {
    records_.erase(ended.front());
    ended.pop_front();
  }
}

void request_journal::add_decision(attempt_id attempt, route_decision decision) {
  const auto found = records_.find(attempt.request);
  if (found == records_.end()) {
    return;
  }
  if (decision.replicas.size() > max_weighed_replicas_kept) {
    decision.replicas.resize(max_weighed_replicas_kept);
    decision.replicas.shrink_to_fit();
  }
  std::vector<attempt_decision>& decisions = found->second.decisions;
  if (decisions.size() == max_decisions_kept) {
    decisions.erase(decisions.begin() + 1);
  }
  decisions.push_back({attempt.number, std::move(decision)});
}

const request_record* request_journal::find(request_id id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second;
}

std::vector<request_record> request_journal::find(std::string_view label) const {
  const std::optional<request_id> wanted = request_id_in(label);
  std::vector<const request_record*> matches;
  for (const auto& [id, record] : records_) {
    if (id == wanted || record.label == label) {
      matches.push_back(&record);
    }
  }
  std::ranges::sort(matches, std::greater(),
                    [](const auto* record) { return std::pair(record->unix_time, record->id); });
  matches.resize(std::min(matches.size(), max_label_matches));
  std::vector<request_record> found;
  found.reserve(matches.size());
  for (const request_record* record : matches) {
    found.push_back(*record);
  }
  return found;
}

} // namespace troupe::cluster
