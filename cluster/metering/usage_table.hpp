#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "cluster/types/usage.hpp"

namespace troupe::cluster {

/// Sums rows of equal keys.
class usage_table {
public:
  void add(const usage_key& key, const usage_counts& counts) { rows_[key] += counts; }
  /// To its group, if the query covers it. It stops growing just past `max_usage_rows`.
  void add_if_wanted(const usage_query& query, const usage_row& row);
  /// Of the earliest minutes, until at most `most` are left. Returns how many that were.
  std::size_t drop_down_to(std::size_t most);

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  /// In the order of their keys.
  [[nodiscard]] std::vector<usage_row> rows() const;

private:
  std::map<usage_key, usage_counts> rows_;
};

/// Adds one node's answer to a query to those of others.
void merge(usage_report& sum, const usage_report& part);

} // namespace troupe::cluster
