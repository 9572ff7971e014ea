#include "actors/accounts/node_books.hpp"

namespace troupe::actors {

void node_books::post_usage() {
  const std::scoped_lock lock(posting_);
  auto [rows, prices] = meter_.with([](cluster::meter& meter, cluster::time_point /*now*/) {
    return std::pair(meter.take_usage(), meter.prices());
  });
  recent_.add(rows, std::chrono::steady_clock::now());
  metrics_.usage().count(rows, prices);
  archive_.add(rows, std::move(prices));
}

std::vector<cluster::endpoint_use> node_books::recent_use() {
  const std::scoped_lock lock(posting_);
  return recent_.by_endpoint();
}

} // namespace troupe::actors
