#include "transport/telemetry/kv_metrics.hpp"

namespace troupe::transport::telemetry {

kv_metrics::kv_metrics(prometheus::Registry& registry)
    : bytes_(prometheus::BuildCounter()
                 .Name("troupe_kv_transfer_bytes_total")
                 .Help("Bytes of KV blocks moved for requests that entered by this ingress.")
                 .Register(registry)),
      transfers_(prometheus::BuildCounter()
                     .Name("troupe_kv_transfers_total")
                     .Help("KV transfers made for requests that entered by this ingress.")
                     .Register(registry)) {
  for (const char* transport : {"ucx-shm", "ucx-tcp", "ucx-rdma"}) {
    bytes_over(transport);
  }
  using enum engine::transfer_purpose;
  for (const engine::transfer_purpose purpose : {prefill, prefix, precopy, migration}) {
    transfers_for(purpose, false);
    transfers_for(purpose, true);
  }
}

void kv_metrics::count(const engine::fetch_result& fetched) {
  if (fetched.bytes > 0) {
    bytes_over(fetched.transport).Increment(static_cast<double>(fetched.bytes));
  }
  if (fetched.bytes > 0 || fetched.error) {
    transfers_for(fetched.purpose, fetched.error.has_value()).Increment();
  }
}

prometheus::Counter& kv_metrics::bytes_over(const std::string& transport) {
  return bytes_.Add({{"transport", transport}});
}

prometheus::Counter& kv_metrics::transfers_for(engine::transfer_purpose purpose, bool has_failed) {
  return transfers_.Add(
      {{"purpose", std::string(to_string(purpose))}, {"outcome", has_failed ? "failed" : "done"}});
}

} // namespace troupe::transport::telemetry
