#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/model_units.hpp"

namespace troupe::cluster {

/// A request counts in the minute in which it ends, and its tokens in those in which they came.
struct usage_counts {
  // Each request is one of these six, which `request_outcome` explains.
  std::uint64_t completed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t invalid = 0;
  std::uint64_t limited = 0;
  std::uint64_t overloaded = 0;
  std::uint64_t failed = 0;
  /// Of the completed ones, and of the cancelled ones that stayed long enough to tell.
  std::uint64_t met_targets = 0;
  std::uint64_t missed_targets = 0;
  std::uint64_t guaranteed_requests = 0;
  /// With the cached ones.
  std::uint64_t input_tokens = 0;
  std::uint64_t cached_tokens = 0;
  std::uint64_t output_tokens = 0;
  double prefill_units = 0;
  double decode_units = 0;
  /// A part of the two above.
  double guaranteed_units = 0;
  /// Done before its endpoint had prices. It is in the tokens, and not yet in the units.
  token_work unpriced;

  usage_counts& operator+=(const usage_counts& more);

  [[nodiscard]] std::uint64_t requests() const {
    return completed + cancelled + invalid + limited + overloaded + failed;
  }
  [[nodiscard]] std::uint64_t misses() const { return missed_targets + overloaded + failed; }
  /// Absent if no request has been either a success or a miss.
  [[nodiscard]] std::optional<double> availability() const;

  bool operator==(const usage_counts&) const = default;
};

/// Calls `visit(name, figure...)` with each figure of all the counts at once. The names are stored.
template <class Visit, class... Counts>
void for_each_figure(const Visit& visit, Counts&... counts) {
  visit("completed", counts.completed...);
  visit("cancelled", counts.cancelled...);
  visit("invalid", counts.invalid...);
  visit("limited", counts.limited...);
  visit("overloaded", counts.overloaded...);
  visit("failed", counts.failed...);
  visit("met_targets", counts.met_targets...);
  visit("missed_targets", counts.missed_targets...);
  visit("guaranteed_requests", counts.guaranteed_requests...);
  visit("input_tokens", counts.input_tokens...);
  visit("cached_tokens", counts.cached_tokens...);
  visit("output_tokens", counts.output_tokens...);
  visit("prefill_units", counts.prefill_units...);
  visit("decode_units", counts.decode_units...);
  visit("guaranteed_units", counts.guaranteed_units...);
  visit("unpriced_uncached_input", counts.unpriced.uncached_input...);
  visit("unpriced_cached_input", counts.unpriced.cached_input...);
  visit("unpriced_output", counts.unpriced.output...);
  visit("unpriced_prefill_attention", counts.unpriced.prefill_attention...);
  visit("unpriced_decode_attention", counts.unpriced.decode_attention...);
  visit("unpriced_media", counts.unpriced.media...);
}

struct usage_key {
  /// Since 1970.
  std::int64_t minute = 0;
  /// Empty for clients that are no tenants.
  std::string tenant;
  /// Empty for requests that were refused before theirs was known.
  std::string endpoint;
  bool is_guaranteed = false;

  auto operator<=>(const usage_key&) const = default;
};

/// Those of the endpoints that have been calibrated.
using endpoint_prices = std::map<std::string, price_list>;

struct usage_row {
  usage_key key;
  usage_counts counts;

  /// Turns its unpriced work into units, if its endpoint has prices.
  void settle(const endpoint_prices& prices);

  bool operator==(const usage_row&) const = default;
};

struct usage_query {
  std::optional<std::string> tenant;
  std::optional<std::string> endpoint;
  /// Minutes since 1970: the first that counts, and the first that does not.
  std::int64_t since = 0;
  std::int64_t until = std::numeric_limits<std::int64_t>::max();
  bool by_tenant = true;
  bool by_endpoint = true;
  /// The length of each row's period. 0: all the time in one.
  std::uint32_t period_minutes = 0;

  [[nodiscard]] bool covers(const usage_key& key) const;
  /// With defaults for all that the rows are not grouped by.
  [[nodiscard]] usage_key group_of(const usage_key& key) const;
};

/// The most rows that a query may give.
inline constexpr std::size_t max_usage_rows = 10'000;

struct missing_part {
  std::string node;
  std::string reason;

  bool operator==(const missing_part&) const = default;
};

/// The answer to a query, of one node or of all.
struct usage_report {
  std::vector<usage_row> rows;
  /// There would be more than `max_usage_rows`, so `rows` are not to be used.
  bool is_too_long = false;
  std::vector<missing_part> missing;
};

} // namespace troupe::cluster
