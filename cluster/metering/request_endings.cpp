#include "cluster/metering/request_endings.hpp"

#include "cluster/types/model_failure.hpp"

namespace troupe::cluster {

void request_endings::add(const request_record& record) {
  if (record.outcome == request_outcome::failed) {
    if (failures.size() < most_failures) {
      failures.push_back({record.label, record.endpoint, without_models_words(record.detail)});
    } else {
      ++further_failures;
    }
  }
  const bool is_completed = record.outcome == request_outcome::completed;
  if (!is_completed && !record.first_token_seconds) {
    return;
  }
  endpoint_latencies& counts = latencies[record.endpoint];
  if (record.first_token_seconds) {
    counts.first_token.add(*record.first_token_seconds);
  }
  if (record.token_seconds) {
    counts.token_gap.add(*record.token_seconds);
  }
  if (is_completed) {
    counts.whole.add(record.seconds);
  }
}

} // namespace troupe::cluster
