#include "transport/request_log/log_record.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "transport/json/json_text.hpp"
#include "transport/json/utc_time.hpp"
#include "transport/otlp/trace_context.hpp"
#include "transport/tensors/base64.hpp"

namespace troupe::transport {
namespace {

using nlohmann::ordered_json;

template <class Value>
ordered_json null_unless(bool is_known, const Value& value) {
  return is_known ? ordered_json(value) : ordered_json();
}

/// Absent unless it is UTF-8, but for a character that the cut has gone through.
std::optional<std::string_view> text_in(const cluster::kept_body& body) {
  const std::size_t most_lost = body.is_cut ? 3 : 0;
  for (std::size_t lost = 0; lost <= most_lost; ++lost) {
    if (const std::string_view text(body.bytes.data(), body.bytes.size() - lost);
        json::is_utf8(text)) {
      return text;
    }
  }
  return std::nullopt;
}

void add_body(ordered_json& row, const std::string& name, const cluster::kept_body& body) {
  const std::optional<std::string_view> text = text_in(body);
  std::string base64;
  if (!text) {
    tensors::append_base64(base64, body.bytes);
  }
  row[name] = text.value_or(base64);
  row[name + "_encoding"] = text ? "utf-8" : "base64";
}

struct routing_summary {
  std::string replica;
  std::uint32_t attempts = 0;
  std::chrono::duration<double> queued{};
};

routing_summary routing_of(const cluster::request_story& story) {
  routing_summary summary;
  for (auto mark = story.marks.begin(); mark != story.marks.end(); ++mark) {
    if (mark->step == cluster::story_step::placed) {
      summary.replica = mark->text;
    } else if (mark->step == cluster::story_step::dispatched) {
      ++summary.attempts;
      summary.queued += (mark + 1 == story.marks.end() ? story.ended : mark[1].time) - mark->time;
    }
  }
  return summary;
}

} // namespace

std::string encode_log_record(const cluster::request_story& story, const std::string& node) {
  const cluster::request_record& record = story.record;
  const auto& [request, reply, text] = story.contents.value();
  const routing_summary routing = routing_of(story);
  ordered_json row{
      {"time", json::utc_time(std::chrono::floor<std::chrono::milliseconds>(story.unix_time))},
      {"request_id", record.label},
      {"trace_id",
       null_unless(story.span.is_sampled || story.parent_span, otlp::to_hex(story.span.trace))},
      {"node", node},
      {"route", story.route},
      {"endpoint", record.endpoint},
      {"revision", null_unless(story.revision != 0, story.revision)},
      {"replica", null_unless(!routing.replica.empty(), routing.replica)},
      {"tenant", null_unless(!record.tenant.empty(), record.tenant)},
      {"class", record.is_guaranteed ? "guaranteed" : "best_effort"},
      {"status", null_unless(story.status.has_value(), story.status.value_or(0))},
      {"outcome", to_string(record.outcome)},
      {"error", null_unless(!record.detail.empty(), record.detail)},
      {"attempts", routing.attempts},
      {"seconds", record.seconds},
      {"queued_seconds", routing.queued.count()},
      {"first_token_seconds",
       null_unless(record.first_token_seconds.has_value(), record.first_token_seconds.value_or(0))},
      {"token_seconds",
       null_unless(record.token_seconds.has_value(), record.token_seconds.value_or(0))},
      {"input_tokens", record.used.uncached_input + record.used.cached_input},
      {"cached_tokens", record.used.cached_input},
      {"output_tokens", record.used.output},
      {"model_units", record.charge.total()},
      {"truncated", request.is_cut || reply.is_cut || text.is_cut}};
  add_body(row, "request", request);
  add_body(row, "reply", reply);
  row["text"] = null_unless(!text.bytes.empty(), text_in(text).value_or(""));
  return row.dump(-1, ' ', false, ordered_json::error_handler_t::replace) + '\n';
}

} // namespace troupe::transport
