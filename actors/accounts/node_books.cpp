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
  history_.count(rows, endings.latencies);
  metrics_.usage().count(rows, prices);
  metrics_.latency().count(endings.latencies);
  archive_.add(rows, std::move(prices));
  log_failures(endings);
}

void node_books::follow(const cluster::cluster_view& view, std::chrono::milliseconds unix_time) {
  const std::scoped_lock lock(posting_);
  const cluster::time_point now = std::chrono::steady_clock::now();
  history_.follow(view, now, unix_time);
  metrics_.follow(view.desired(), now);
}

std::vector<cluster::load_sample> node_books::history_of(const std::string& endpoint) {
  const std::scoped_lock lock(posting_);
  return history_.of(endpoint);
}

} // namespace troupe::actors
