#include "transport/otlp/messages.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include <protozero/pbf_writer.hpp>

#include "transport/json/json_text.hpp"
#include "transport/otlp/spans.hpp"

namespace troupe::transport::otlp {
namespace {

using protozero::pbf_writer;
using tag = protozero::pbf_tag_type;

// The numbers of the fields, by message, from opentelemetry-proto.
// clang-format off
namespace envelope { enum : tag { part = 1, resource = 1, scope_part = 2, scope = 1, item = 2 }; }
namespace resource_field { enum : tag { attributes = 1 }; }
namespace scope_field { enum : tag { name = 1 }; }
namespace pair_field { enum : tag { key = 1, value = 2 }; }
namespace value_field { enum : tag { text = 1, integer = 3, real = 4, array = 5, element = 1 }; }
namespace span_field { enum : tag { trace = 1, id = 2, state = 3, parent = 4, name = 5, kind = 6,
                                    start = 7, end = 8, attributes = 9, status = 15 }; }
namespace status_field { enum : tag { message = 2, code = 3 }; }
namespace log_field { enum : tag { time = 1, severity = 2, level = 3, body = 5, attributes = 6 }; }
namespace metric_field { enum : tag { name = 1, description = 2, unit = 3, gauge = 5, sum = 7,
                                      histogram = 9 }; }
namespace series_field { enum : tag { point = 1, temporality = 2, is_monotonic = 3 }; }
namespace point_field { enum : tag { start = 2, time = 3, value = 4, attributes = 7 }; }
namespace buckets_field { enum : tag { count = 4, sum = 5, counts = 6, bounds = 7,
                                       attributes = 9 }; }
// clang-format on

constexpr int internal_kind = 1;
constexpr int server_kind = 2;
constexpr int error_code = 2;
constexpr int cumulative = 2;

/// A receiver refuses a whole request for one string that is not UTF-8.
void add_text(pbf_writer& to, tag field, std::string_view text) {
  std::string bytes(text);
  if (!json::is_utf8(bytes)) {
    std::ranges::replace_if(
        bytes, [](unsigned char byte) { return byte > '~'; }, '?');
  }
  to.add_string(field, bytes);
}

struct value_writer {
  pbf_writer value;

  void operator()(std::string_view text) { add_text(value, value_field::text, text); }
  void operator()(std::uint64_t number) { value.add_uint64(value_field::integer, number); }
  void operator()(double number) { value.add_double(value_field::real, number); }
  void operator()(const std::vector<std::string_view>& texts) {
    pbf_writer array(value, value_field::array);
    for (const std::string_view text : texts) {
      value_writer{pbf_writer(array, value_field::element)}(text);
    }
  }
};

/// An empty text says nothing, and is left out.
void add_attribute(pbf_writer& to, tag field, const attribute& each) {
  if (const auto* text = std::get_if<std::string>(&each.value); text != nullptr && text->empty()) {
    return;
  }
  pbf_writer pair(to, field);
  add_text(pair, pair_field::key, each.key);
  std::visit(value_writer{pbf_writer(pair, pair_field::value)}, each.value);
}

template <class... Words>
void add_id(pbf_writer& to, tag field, Words... words) {
  const std::array<std::uint64_t, sizeof...(words)> bytes{htobe64(words)...};
  to.add_bytes(field, reinterpret_cast<const char*>(bytes.data()), sizeof(bytes));
}

void add_time(pbf_writer& to, tag field, std::chrono::nanoseconds unix_time) {
  to.add_fixed64(field, unix_time.count());
}

/// The three requests wrap their items alike.
std::string wrap(const resource_attributes& resource,
                 const std::function<void(pbf_writer&)>& add_items) {
  std::string bytes;
  {
    pbf_writer request(bytes);
    pbf_writer part(request, envelope::part);
    {
      pbf_writer described(part, envelope::resource);
      for (const auto& [key, value] : resource) {
        add_attribute(described, resource_field::attributes, {key, value});
      }
    }
    pbf_writer scoped(part, envelope::scope_part);
    pbf_writer(scoped, envelope::scope).add_string(scope_field::name, "troupe");
    add_items(scoped);
  }
  return bytes;
}

void add_spans(pbf_writer& to, const cluster::request_story& story) {
  const cluster::trace_context& own = story.span;
  std::uint64_t id = own.span;
  for (const span& each : spans_of(story)) {
    const bool is_own = id == own.span;
    pbf_writer item(to, envelope::item);
    add_id(item, span_field::trace, own.trace.high, own.trace.low);
    add_id(item, span_field::id, id++);
    add_text(item, span_field::state, own.state);
    if (const auto parent = is_own ? story.parent_span : own.span) {
      add_id(item, span_field::parent, *parent);
    }
    add_text(item, span_field::name, each.name);
    item.add_enum(span_field::kind, is_own && !story.route.empty() ? server_kind : internal_kind);
    add_time(item, span_field::start, story.unix_time + (each.began - story.began));
    add_time(item, span_field::end, story.unix_time + (each.ended - story.began));
    for (const attribute& one : each.attributes) {
      add_attribute(item, span_field::attributes, one);
    }
    if (each.error) {
      pbf_writer status(item, span_field::status);
      add_text(status, status_field::message, *each.error);
      status.add_enum(status_field::code, error_code);
    }
  }
}

int severity_of(std::string_view level) {
  constexpr int info = 9;
  constexpr int warning = 13;
  constexpr int error = 17;
  if (level == "info") {
    return info;
  }
  return level == "warning" ? warning : error;
}

void add_buckets(pbf_writer& point, const prometheus::ClientMetric::Histogram& histogram) {
  std::vector<std::uint64_t> counts;
  std::vector<double> bounds;
  std::uint64_t below = 0;
  for (const auto& bucket : histogram.bucket) {
    counts.push_back(bucket.cumulative_count - std::exchange(below, bucket.cumulative_count));
    if (std::isfinite(bucket.upper_bound)) {
      bounds.push_back(bucket.upper_bound);
    }
  }
  point.add_fixed64(buckets_field::count, histogram.sample_count);
  point.add_double(buckets_field::sum, histogram.sample_sum);
  point.add_packed_fixed64(buckets_field::counts, counts.begin(), counts.end());
  point.add_packed_double(buckets_field::bounds, bounds.begin(), bounds.end());
}

void add_family(pbf_writer& to, const prometheus::MetricFamily& family,
                const metrics_reading& reading) {
  const bool is_histogram = family.type == prometheus::MetricType::Histogram;
  const bool is_counter = family.type == prometheus::MetricType::Counter;
  const tag number_kind = is_counter ? metric_field::sum : metric_field::gauge;
  const tag labels = is_histogram ? tag{buckets_field::attributes} : tag{point_field::attributes};
  pbf_writer item(to, envelope::item);
  add_text(item, metric_field::name, family.name);
  add_text(item, metric_field::description, family.help);
  add_text(item, metric_field::unit, is_histogram ? "s" : "");
  pbf_writer series(item, is_histogram ? tag{metric_field::histogram} : number_kind);
  for (const prometheus::ClientMetric& each : family.metric) {
    pbf_writer point(series, series_field::point);
    add_time(point, point_field::start, reading.since.time_since_epoch());
    add_time(point, point_field::time, reading.time.time_since_epoch());
    for (const auto& label : each.label) {
      add_attribute(point, labels, {label.name, label.value});
    }
    if (is_histogram) {
      add_buckets(point, each.histogram);
    } else {
      point.add_double(point_field::value, is_counter ? each.counter.value : each.gauge.value);
    }
  }
  if (is_histogram || is_counter) {
    series.add_enum(series_field::temporality, cumulative);
  }
  if (is_counter) {
    series.add_bool(series_field::is_monotonic, true);
  }
}

std::optional<prometheus::MetricFamily> as_gen_ai(const prometheus::MetricFamily& family) {
  static const std::map<std::string, std::string> names{
      {"troupe_request_seconds", "gen_ai.server.request.duration"},
      {"troupe_first_token_seconds", "gen_ai.server.time_to_first_token"},
      {"troupe_token_gap_seconds", "gen_ai.server.time_per_output_token"}};
  if (!names.contains(family.name)) {
    return std::nullopt;
  }
  prometheus::MetricFamily twin = family;
  twin.name = names.at(family.name);
  for (prometheus::ClientMetric& each : twin.metric) {
    each.label = {{"gen_ai.request.model", each.label.at(0).value},
                  {"gen_ai.provider.name", "troupe"}};
  }
  return twin;
}

} // namespace

std::string encode_traces(const resource_attributes& resource,
                          std::span<const cluster::request_story> stories) {
  return wrap(resource, [&](pbf_writer& to) {
    for (const cluster::request_story& story : stories) {
      add_spans(to, story);
    }
  });
}

std::string encode_logs(const resource_attributes& resource, std::span<const log_entry> entries) {
  return wrap(resource, [&](pbf_writer& to) {
    for (const log_entry& entry : entries) {
      pbf_writer item(to, envelope::item);
      add_time(item, log_field::time, entry.time.time_since_epoch());
      item.add_enum(log_field::severity, severity_of(entry.level));
      add_text(item, log_field::level, entry.level);
      value_writer{pbf_writer(item, log_field::body)}(entry.message);
      for (const auto& [name, value] : entry.fields) {
        add_attribute(item, log_field::attributes, {std::string("troupe.") + name, value});
      }
    }
  });
}

std::string encode_metrics(const resource_attributes& resource, const metrics_reading& reading) {
  return wrap(resource, [&](pbf_writer& to) {
    for (const prometheus::MetricFamily& family : reading.families) {
      add_family(to, family, reading);
      if (const auto twin = as_gen_ai(family)) {
        add_family(to, *twin, reading);
      }
    }
  });
}

} // namespace troupe::transport::otlp
