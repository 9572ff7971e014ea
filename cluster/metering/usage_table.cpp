#include "cluster/metering/usage_table.hpp"

namespace troupe::cluster {

void usage_table::add_if_wanted(const usage_query& query, const usage_row& row) {
  if (size() <= max_usage_rows && query.covers(row.key)) {
    add(query.group_of(row.key), row.counts);
  }
}

std::size_t usage_table::drop_down_to(std::size_t most) {
  std::size_t dropped = 0;
  for (; size() > most; ++dropped) {
    rows_.erase(rows_.begin());
  }
  return dropped;
}

std::vector<usage_row> usage_table::rows() const {
  std::vector<usage_row> all;
  all.reserve(size());
  for (const auto& [key, counts] : rows_) {
    all.push_back({key, counts});
  }
  return all;
}

void merge(usage_report& sum, const usage_report& part) {
  usage_table table;
  for (const std::vector<usage_row>& rows : {sum.rows, part.rows}) {
    for (const auto& [key, counts] : rows) {
      table.add(key, counts);
    }
  }
  sum.is_too_long = sum.is_too_long || part.is_too_long || table.size() > max_usage_rows;
  sum.rows = sum.is_too_long ? std::vector<usage_row>() : table.rows();
  sum.missing.insert(sum.missing.end(), part.missing.begin(), part.missing.end());
}

} // namespace troupe::cluster
