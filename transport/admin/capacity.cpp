#include "transport/admin/capacity.hpp"

#include "transport/admin/prices.hpp"

namespace troupe::transport::admin {
namespace {

ordered_json describe_targets(const cluster::capacity_report& report) {
  const auto& [stated_seconds, stated_rate] = report.stated_targets;
  std::optional<double> seconds = stated_seconds;
  std::optional<double> rate = stated_rate;
  if (report.targets) {
    seconds = report.targets->first_token_seconds;
    rate = rate.value_or(1 / report.targets->token_seconds);
  }
  return {{"first_token_seconds", or_null(seconds)},
          {"first_token_stated", stated_seconds.has_value()},
          {"tokens_per_second", or_null(rate)},
          {"tokens_per_second_stated", stated_rate.has_value()}};
}

ordered_json describe_capacity(const cluster::capacity_report& report) {
  ordered_json replicas = ordered_json::array();
  for (const cluster::replica_capacity& replica : report.replicas) {
    replicas.push_back({{"id", to_string(replica.id)},
                        {"node", replica.node},
                        {"role", to_string(replica.role)},
                        {"state", to_string(replica.state)},
                        {"rated", or_null(replica.rated)},
                        {"measured", or_null(replica.measured)}});
  }
  const std::optional<double> share = report.prefill_share;
  return {{"endpoint", report.endpoint},
          {"have", report.have},
          {"sold", report.sold},
          {"used", report.used.total()},
          {"sellable", report.sellable},
          {"have_in_decoders", report.have_in_decoders},
          {"used_prefill", report.used.prefill},
          {"used_decode", report.used.decode},
          {"input_tokens_per_second", or_null(report.input_tokens_per_second)},
          {"output_tokens_per_second", or_null(report.output_tokens_per_second)},
          {"rows_per_second", or_null(report.rows_per_second)},
          {"least_units", report.least_units},
          {"prefill_share", or_null(share)},
          {"decode_share", share ? ordered_json(1 - *share) : ordered_json()},
          {"provisioned", report.sales},
          {"replica_floor", report.floor},
          {"replica_maximum", report.maximum},
          {"calibrated", report.reference.has_value()},
          {"reference", or_null(report.reference)},
          {"prices", describe_prices(report.prices)},
          {"targets", describe_targets(report)},
          {"replicas", std::move(replicas)}};
}

} // namespace

std::string encode_capacity(std::span<const cluster::capacity_report> reports) {
  return array_of(reports, describe_capacity);
}

} // namespace troupe::transport::admin
