#include <catch2/catch.hpp>

#include "transport/telemetry/node_metrics.hpp"

namespace troupe::transport::telemetry {
namespace {

using Catch::Contains;
using engine::transfer_purpose;

auto has_bytes(const std::string& transport, const std::string& count) {
  return Contains("\ntroupe_kv_transfer_bytes_total{transport=\"" + transport + "\"} " + count +
                  "\n");
}

auto has_transfers(const std::string& outcome, const std::string& purpose, int count) {
  return Contains("\ntroupe_kv_transfers_total{outcome=\"" + outcome + "\",purpose=\"" + purpose +
                  "\"} " + std::to_string(count) + "\n");
}

TEST_CASE("transfers are counted by transport, purpose and outcome") {
  node_metrics metrics;
  metrics.kv().count({transfer_purpose::prefill, 1'000'000'000'000, "ucx-shm"});
  metrics.kv().count({transfer_purpose::prefill, 1, "ucx-shm"});
  metrics.kv().count({transfer_purpose::migration, 7, "ucx-tcp", "the peer is gone"});
  metrics.kv().count({transfer_purpose::migration, 0, "", "other weights"});
  metrics.kv().count({transfer_purpose::prefix, 0, ""});

  const std::string text = metrics.scrape().body;
  CHECK_THAT(text, has_bytes("ucx-shm", "1000000000001"));
  CHECK_THAT(text, has_bytes("ucx-tcp", "7"));
  CHECK_THAT(text, has_bytes("ucx-rdma", "0"));
  CHECK_THAT(text, !Contains("transport=\"\""));
  CHECK_THAT(text, has_transfers("done", "prefill", 2));
  CHECK_THAT(text, has_transfers("failed", "migration", 2));
  CHECK_THAT(text, has_transfers("done", "migration", 0));
  CHECK_THAT(text, has_transfers("done", "prefix", 0));
}

TEST_CASE("a label's value is escaped") {
  node_metrics metrics;
  metrics.kv().count({transfer_purpose::prefill, 5, "a\"b\\c\nd"});
  CHECK_THAT(metrics.scrape().body, has_bytes(R"(a\"b\\c\nd)", "5"));
}

void count_everything(node_metrics& metrics, const std::string& endpoint) {
  metrics.stages().count_picture(endpoint, true);
  metrics.stages().count_check(endpoint, "guard", config::guard_side::input, "passed");
  metrics.exports().count_log_records(endpoint, true, 1);
  metrics.usage().count(std::array{cluster::usage_row{{.endpoint = endpoint}}}, {});
  metrics.latency().count({{endpoint, {}}});
}

auto has_endpoint(const std::string& name) {
  return Contains("endpoint=\"" + name + "\"");
}

TEST_CASE("the series of a deleted endpoint end a while after its last count") {
  constexpr auto afterlife = endpoint_series::afterlife;
  const cluster::desired_state desired{.endpoints = {{{.name = "kept"}}}};
  const endpoint_series::time_point start;
  node_metrics metrics;
  for (const char* name : {"kept", "gone", "draining", ""}) {
    count_everything(metrics, name);
  }
  metrics.follow(desired, start);
  metrics.follow(desired, start + afterlife - std::chrono::seconds(1));
  CHECK_THAT(metrics.scrape().body, has_endpoint("gone"));

  count_everything(metrics, "draining");
  metrics.follow(desired, start + afterlife);
  CHECK_THAT(metrics.scrape().body, !has_endpoint("gone") && has_endpoint("draining"));
  metrics.follow(desired, start + (2 * afterlife));
  CHECK_THAT(metrics.scrape().body,
             !has_endpoint("draining") && has_endpoint("kept") && has_endpoint(""));

  count_everything(metrics, "gone");
  CHECK_THAT(metrics.scrape().body, Contains("{cache=\"hit\",endpoint=\"gone\"} 1\n"));
}

TEST_CASE("endpoints past the limit share a label, until deleted ones make room") {
  node_metrics metrics;
  for (std::size_t index = 0; index < endpoint_series::max_endpoints; ++index) {
    metrics.stages().count_picture(std::to_string(index), true);
  }
  CHECK_THAT(metrics.scrape().body, !has_endpoint("(other)"));
  count_everything(metrics, "late");
  CHECK_THAT(metrics.scrape().body, !has_endpoint("late") && has_endpoint("(other)"));

  const endpoint_series::time_point start;
  metrics.follow({}, start);
  metrics.follow({}, start + endpoint_series::afterlife);
  count_everything(metrics, "late");
  CHECK_THAT(metrics.scrape().body, has_endpoint("late") && has_endpoint("(other)"));
}

} // namespace
} // namespace troupe::transport::telemetry
