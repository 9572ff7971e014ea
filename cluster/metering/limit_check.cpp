#include "cluster/metering/limit_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

struct limit_name {
  allowance_kind kind;
  std::string_view unit;
};

constexpr auto limit_names = std::to_array<limit_name>({
    {allowance_kind::requests, "requests"},
    {allowance_kind::tokens, "tokens"},
    {allowance_kind::model_units, "model units"},
});

std::string amount_text(allowance_kind kind, double amount) {
  return kind == allowance_kind::model_units ? fmt::format("{:.3g}", amount)
                                             : fmt::format("{:.0f}", std::floor(amount));
}

std::string shortfall_text(const allowance& bucket, allowance_kind kind, double need) {
  if (bucket.time_to_fit(need) == duration::zero()) {
    return "this ingress has used its lease on it, which is being renewed";
  }
  if (kind == allowance_kind::requests) {
    return "none is left";
  }
  const std::string room = amount_text(kind, std::abs(bucket.room()));
  return fmt::format("this request needs about {}, and {} are {}", amount_text(kind, need), room,
                     bucket.room() < 0 && room != "0" ? "owed" : "left");
}

} // namespace

std::optional<engine::request_error> check_limits(lease_book& leases, const std::string& tenant,
                                                  std::span<const double> needs, time_point now) {
  std::optional<engine::request_error> refusal;
  duration longest{};
  for (const auto& [kind, unit] : limit_names) {
    const allowance* bucket = leases.find({tenant, kind}, now);
    if (bucket == nullptr) {
      continue;
    }
    const double need = needs[static_cast<std::size_t>(kind)];
    duration wait = bucket->time_to_fit(need);
    if (!bucket->is_within_lease(need)) {
      wait = std::max<duration>(wait, lease_report_interval);
    }
    if (wait > longest) {
      longest = wait;
      const auto retry_after = std::chrono::ceil<std::chrono::milliseconds>(wait);
      refusal.emplace(
          engine::request_fault::rate_limited, "",
          fmt::format("Tenant '{}' is at its limit of {:.12g} {} a minute: {}; try again in {} s.",
                      tenant, bucket->per_minute(), unit, shortfall_text(*bucket, kind, need),
                      std::chrono::duration<double>(retry_after).count()),
          retry_after);
    }
  }
  return refusal;
}

std::vector<limit_reading> read_limits(lease_book& leases, const std::string& tenant,
                                       time_point now) {
  std::vector<limit_reading> readings;
  for (const auto& [kind, unit] : limit_names) {
    if (const allowance* bucket = leases.find({tenant, kind}, now)) {
      readings.push_back({.kind = kind,
                          .per_minute = bucket->per_minute(),
                          .remaining = std::max(bucket->room(), 0.0),
                          .reset = bucket->time_to_fit(bucket->per_minute())});
    }
  }
  return readings;
}

} // namespace troupe::cluster
