#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cluster/types/request_record.hpp"

namespace troupe::cluster {

/// Of ended requests that were served, and again of those that were refused. They are kept apart so
/// that a flood of refusals does not push out the others.
inline constexpr std::size_t journal_capacity = 10'000;
inline constexpr std::size_t max_decisions_kept = 8;
inline constexpr std::size_t max_weighed_replicas_kept = 4;
inline constexpr std::size_t max_label_matches = 10;

/// The records of one ingress's running requests, and of its latest ended ones.
class request_journal {
public:
  /// The record stays where it is, at least until `close`.
  request_record& open(request_record record);
  void close(request_id id);
  /// Does nothing for a request that is forgotten.
  void add_decision(attempt_id attempt, route_decision decision);

  /// Null if it is forgotten.
  [[nodiscard]] const request_record* find(request_id id) const;
  /// By the `x-request-id` that a client got, or by the id in a reply's body. The latest first,
  /// since clients may repeat their own ids.
  [[nodiscard]] std::vector<request_record> find(std::string_view label) const;

private:
  std::unordered_map<request_id, request_record> records_;
  std::deque<request_id> served_;
  std::deque<request_id> refused_;
};

} // namespace troupe::cluster
