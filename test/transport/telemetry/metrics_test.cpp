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

} // namespace
} // namespace troupe::transport::telemetry
