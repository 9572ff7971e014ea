#include "transport/admin/usage.hpp"

#include <ctime>

#include <fmt/chrono.h>

#include "transport/admin/json_values.hpp"

namespace troupe::transport::admin {
namespace {

std::string utc_text(std::chrono::milliseconds unix_time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(unix_time);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z",
                     fmt::gmtime(static_cast<std::time_t>(seconds.count())));
}

std::uint64_t tokens_in_work(const cluster::token_work& work) {
  return work.uncached_input + work.cached_input + work.output;
}

ordered_json describe_usage(const cluster::usage_counts& counts) {
  ordered_json figures{{"requests", counts.requests()}};
  cluster::for_each_figure(
      [&](std::string_view name, auto figure) {
        if (!name.starts_with("unpriced")) {
          figures[std::string(name)] = figure;
        }
      },
      counts);
  figures["model_units"] = counts.prefill_units + counts.decode_units;
  figures["unpriced_tokens"] = tokens_in_work(counts.unpriced);
  figures["availability"] = or_null(counts.availability());
  return figures;
}

ordered_json describe_missing(std::span<const cluster::missing_part> missing) {
  ordered_json parts = ordered_json::array();
  for (const auto& [node, reason] : missing) {
    parts.push_back({{"node", node}, {"reason", reason}});
  }
  return parts;
}

ordered_json describe_charge(const cluster::token_work& work, const cluster::work_cost& price) {
  return {{"input_tokens", work.uncached_input + work.cached_input},
          {"cached_tokens", work.cached_input},
          {"output_tokens", work.output},
          {"prefill_units", price.prefill},
          {"decode_units", price.decode},
          {"model_units", price.total()}};
}

ordered_json describe_latency(const cluster::latency_targets& targets) {
  return {{"first_token_seconds", targets.first_token_seconds},
          {"token_seconds", targets.token_seconds}};
}

ordered_json describe_decision(const cluster::attempt_decision& entry) {
  const cluster::route_decision& decision = entry.decision;
  ordered_json replicas = ordered_json::array();
  for (const cluster::weighed_replica& each : decision.replicas) {
    replicas.push_back({{"replica", to_string(each.location.replica)},
                        {"node", each.location.node},
                        {"score", each.score},
                        {"cached_tokens", each.cached_tokens},
                        {"wait_seconds", each.wait_seconds},
                        {"prompt_seconds", each.prompt_seconds},
                        {"streams", each.streams},
                        {"free_kv_blocks", each.free_kv_blocks},
                        {"owns_key", each.owns_key}});
  }
  return {{"attempt", entry.attempt},
          {"reason", decision.reason},
          {"prefill_units", decision.expected_price.prefill},
          {"decode_units", decision.expected_price.decode},
          {"queued_seconds", decision.queued_seconds},
          {"targets", describe_latency(decision.targets)},
          {"subset", decision.subset},
          {"replicas", std::move(replicas)}};
}

} // namespace

std::string encode_usage(const cluster::usage_query& query, const cluster::usage_report& report) {
  ordered_json rows = ordered_json::array();
  cluster::usage_counts total;
  for (const auto& [key, counts] : report.rows) {
    ordered_json& row = rows.emplace_back(ordered_json::object());
    if (query.period_minutes > 0) {
      row["time"] = utc_text(std::chrono::minutes(key.minute));
    }
    if (query.by_tenant) {
      row["tenant"] = or_null(key.tenant);
    }
    if (query.by_endpoint) {
      row["endpoint"] = or_null(key.endpoint);
    }
    row.update(describe_usage(counts));
    total += counts;
  }
  return to_text({{"complete", report.missing.empty()},
                  {"missing", describe_missing(report.missing)},
                  {"total", describe_usage(total)},
                  {"rows", std::move(rows)}});
}

std::string encode_request(const cluster::request_record& record, const std::string& node) {
  ordered_json decisions = ordered_json::array();
  for (const cluster::attempt_decision& entry : record.decisions) {
    decisions.push_back(describe_decision(entry));
  }
  ordered_json charged = describe_charge(record.used, record.charge);
  charged["unpriced_tokens"] = tokens_in_work(record.unpriced);
  const ordered_json provisioned{{"units_per_minute", record.provisioned_units},
                                 {"units_left", record.provisioned_left}};
  return to_text({{"id", fmt::format("{:016x}", static_cast<std::uint64_t>(record.id))},
                  {"x_request_id", record.label},
                  {"node", node},
                  {"time", utc_text(record.unix_time)},
                  {"unix_ms", record.unix_time.count()},
                  {"tenant", or_null(record.tenant)},
                  {"endpoint", or_null(record.endpoint)},
                  {"class", record.is_guaranteed ? "guaranteed" : "best_effort"},
                  {"provisioned", record.provisioned_units > 0 ? provisioned : ordered_json()},
                  {"has_session", record.has_session},
                  {"outcome", to_string(record.outcome)},
                  {"detail", or_null(record.detail)},
                  {"retry_after_ms",
                   record.retry_after ? ordered_json(record.retry_after->count()) : ordered_json()},
                  {"predicted", describe_charge(record.expected, record.expected_price)},
                  {"charged", std::move(charged)},
                  {"seconds", record.seconds},
                  {"first_token_seconds", or_null(record.first_token_seconds)},
                  {"token_seconds", or_null(record.token_seconds)},
                  {"targets", record.targets ? describe_latency(*record.targets) : ordered_json()},
                  {"met_targets", or_null(record.has_met_targets)},
                  {"decisions", std::move(decisions)}});
}

std::string encode_request_match(std::span<const std::string> latest_first,
                                 std::span<const cluster::missing_part> missing) {
  ordered_json match = ordered_json::parse(latest_first.front());
  ordered_json earlier = ordered_json::array();
  for (const std::string& other : latest_first.subspan(1)) {
    earlier.push_back(ordered_json::parse(other).at("id"));
  }
  match["earlier"] = std::move(earlier);
  match["missing"] = describe_missing(missing);
  return to_text(match);
}

} // namespace troupe::transport::admin
