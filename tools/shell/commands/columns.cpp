#include "tools/shell/commands/columns.hpp"

#include <ctime>

#include <fmt/chrono.h>

#include "tools/shell/json_values.hpp"
#include "tools/shell/replica_range.hpp"

namespace troupe::tools::shell {
namespace {

fragment node_role(const json& node) {
  if (at(node, "leader") == true) {
    return {"leader", tone::heading};
  }
  return {at(node, "controller") == true ? "controller" : ""};
}

column memory_column(std::string title, std::string_view key) {
  const auto cell = [=](const json& entry) {
    constexpr double gibibyte = 1U << 30U;
    const auto bytes = static_cast<double>(number_at(entry, key));
    return fragment{bytes == 0 ? "" : fmt::format("{:.1f} GiB", bytes / gibibyte)};
  };
  return {std::move(title), cell, alignment::right};
}

fragment gpu_busy(const json& gpu) {
  const json& share = at(gpu, "busy");
  return {share.is_number() ? fmt::format("{:.0f}%", 100 * share.get<double>()) : ""};
}

fragment gpu_workers(const json& gpu) {
  std::string names;
  for (const json& worker : at(gpu, "workers")) {
    names += (names.empty() ? "" : " ") + text_of(worker);
  }
  return {names};
}

fragment ready_of_wanted(const json& endpoint) {
  const std::uint64_t ready = number_at(endpoint, "ready");
  if (const json& requests = at(at(endpoint, "settings"), "concurrency"); !requests.is_null()) {
    return {fmt::format("{} for {} at once", ready, replicas_text(requests))};
  }
  return {fmt::format("{}/{}", ready, replicas_text(at(endpoint, "replicas")))};
}

/// Empty unless the endpoint is split.
column ready_in_role(std::string title, std::string_view role) {
  const auto cell = [=](const json& endpoint) {
    const json& counts = at(endpoint, role);
    return fragment{counts.is_null()
                        ? ""
                        : fmt::format("{}/{}", number_at(counts, "ready"), replicas_text(counts))};
  };
  return {std::move(title), cell, alignment::right};
}

/// The share that requests and transfers hold. What is only cached is free for the taking.
fragment kv_share(const json& replica) {
  const std::uint64_t blocks = number_at(replica, "kv_blocks");
  if (blocks == 0) {
    return {};
  }
  const std::uint64_t percent = (number_at(replica, "kv_blocks_held") * 100 + blocks - 1) / blocks;
  return {fmt::format("{}%", percent), percent >= 90 ? tone::warning : tone::plain};
}

fragment last_error_of(const json& entry) {
  return {text_at(entry, "last_error"), at(entry, "state") == "ready" ? tone::faint : tone::bad};
}

/// Local time, with the date unless it is today.
fragment event_time(const json& event) {
  const auto moment = static_cast<std::time_t>(number_at(event, "unix_ms") / 1000);
  const std::tm then = fmt::localtime(moment);
  const std::tm now = fmt::localtime(std::time(nullptr));
  const bool is_today = then.tm_year == now.tm_year && then.tm_yday == now.tm_yday;
  return {is_today ? fmt::format("{:%T}", then) : fmt::format("{:%F %T}", then), tone::faint};
}

fragment event_message(const json& event) {
  const std::string by = text_at(event, "by");
  return {text_at(event, "message") + (by.empty() ? "" : fmt::format(" (by {})", by))};
}

} // namespace

std::vector<column> node_columns() {
  return {text_column("NODE", "name"),
          state_column(),
          {"ROLE", node_role},
          number_column("REPLICAS", "replicas"),
          number_column("CPUS", "cpus"),
          memory_column("MEMORY", "memory_bytes"),
          text_column("REGION", "region"),
          text_column("RACK", "rack"),
          text_column("HTTP", "http")};
}

std::vector<column> gpu_columns() {
  return {text_column("NODE", "node"),
          number_column("GPU", "number"),
          text_column("NAME", "name"),
          state_column(),
          memory_column("MEMORY", "memory_bytes"),
          memory_column("GRANTED", "granted_bytes"),
          {"BUSY", gpu_busy, alignment::right},
          {"WORKERS", gpu_workers},
          {"", last_error_of, alignment::below}};
}

std::vector<column> endpoint_columns() {
  return {text_column("ENDPOINT", "name"),
          state_column(),
          {"READY", ready_of_wanted, alignment::right},
          ready_in_role("PREFILL", "prefill"),
          ready_in_role("DECODE", "decode"),
          number_column("RUNNING", "running"),
          number_column("WAITING", "waiting"),
          text_column("MODEL", "model"),
          {"", last_error_of, alignment::below}};
}

std::vector<column> replica_columns() {
  return {text_column("REPLICA", "id"),
          text_column("NODE", "node"),
          state_column(),
          text_column("ROLE", "role"),
          number_column("REV", "revision"),
          number_column("PID", "pid"),
          number_column("RUNNING", "running"),
          number_column("WAITING", "waiting"),
          {"KV", kv_share, alignment::right},
          number_column("RESTARTS", "restarts"),
          {"", last_error_of, alignment::below}};
}

std::vector<column> event_columns() {
  return {{"TIME", event_time},
          text_column("NODE", "node"),
          text_column("KIND", "kind"),
          text_column("SUBJECT", "subject"),
          {"MESSAGE", event_message}};
}

std::vector<column> brief_event_columns() {
  return {{"TIME", event_time}, {"LATEST EVENTS", event_message}};
}

} // namespace troupe::tools::shell
