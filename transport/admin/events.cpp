#include "transport/admin/events.hpp"

#include "transport/admin/json_values.hpp"
#include "transport/json/utc_time.hpp"

namespace troupe::transport::admin {
namespace {

ordered_json describe_event(const cluster::kept_event& entry) {
  const cluster::event& what = entry.what;
  return {{"cursor", entry.cursor},
          {"time", json::utc_time(what.unix_time)},
          {"unix_ms", what.unix_time.count()},
          {"node", what.node},
          {"kind", what.kind},
          {"subject", what.subject},
          {"message", what.message},
          {"by", or_null(what.by)}};
}

std::optional<cluster::kept_event> read_event_line(std::string_view line) {
  try {
    const ordered_json entry = ordered_json::parse(line);
    const ordered_json& by = entry.at("by");
    return cluster::kept_event{
        .cursor = entry.at("cursor"),
        .origin_cursor = entry.at("origin_cursor"),
        .what = {.kind = entry.at("kind"),
                 .subject = entry.at("subject"),
                 .message = entry.at("message"),
                 .by = by.is_null() ? "" : by.get<std::string>(),
                 .node = entry.at("node"),
                 .unix_time = std::chrono::milliseconds(entry.at("unix_ms").get<std::int64_t>())}};
  } catch (const ordered_json::exception&) {
    return std::nullopt;
  }
}

} // namespace

std::string encode_event_list(std::span<const cluster::kept_event> events) {
  return array_of(events, describe_event);
}

std::string encode_event_lines(std::span<const cluster::kept_event> events) {
  std::string lines;
  for (const cluster::kept_event& entry : events) {
    ordered_json object = describe_event(entry);
    object["origin_cursor"] = entry.origin_cursor;
    lines += to_text(object) + '\n';
  }
  return lines;
}

std::vector<cluster::kept_event> decode_event_lines(std::string_view text) {
  std::vector<cluster::kept_event> events;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (auto entry = read_event_line(line)) {
      events.push_back(std::move(*entry));
    }
  }
  return events;
}

} // namespace troupe::transport::admin
