#include "actors/accounts/node_books.hpp"

#include <tuple>

#include <spdlog/spdlog.h>

#include "transport/console/log.hpp"
#include "transport/console/one_line.hpp"

namespace troupe::actors {
namespace {

void log_failures(const cluster::request_endings& endings) {
  for (const auto& [label, endpoint, reason] : endings.failures) {
    const transport::log_fields fields({{"request_id", label}, {"endpoint", endpoint}});
    spdlog::warn("request {} failed: {}", label, transport::one_line(reason));
  }
  if (endings.further_failures > 0) {
    spdlog::warn("{} more requests failed", endings.further_failures);
  }
}

} // namespace

void node_books::post_usage() {
  const std::scoped_lock lock(posting_);
  auto [rows, prices, endings] =
      meter_.with([](cluster::meter& meter, cluster::time_point /*now*/) {
        return std::tuple(meter.take_usage(), meter.prices(), meter.take_endings());
      });
  recent_.add(rows, std::chrono::steady_clock::now());
  metrics_.usage().count(rows, prices);
  metrics_.latency().count(endings.latencies);
  archive_.add(rows, std::move(prices));
  log_failures(endings);
}

std::vector<cluster::endpoint_use> node_books::recent_use() {
  const std::scoped_lock lock(posting_);
  return recent_.by_endpoint();
}

} // namespace troupe::actors
