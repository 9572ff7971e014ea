#include "actors/accounts/chronicle.hpp"

#include <utility>

#include "transport/otlp/trace_context.hpp"

namespace troupe::actors {
namespace {

/// SplitMix64, which makes as many numbers of one as are needed.
std::uint64_t next_random(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31U);
}

/// A span's id is always drawn here, so no client can steer its request past the log.
bool is_in_sample(std::uint64_t span, double share) {
  return static_cast<double>(span >> 11U) * 0x1p-53 < share;
}

cluster::request_story story_from_now(cluster::trace_context span,
                                      std::optional<std::uint64_t> parent) {
  return {.span = std::move(span),
          .parent_span = parent,
          .unix_time = std::chrono::system_clock::now().time_since_epoch(),
          .began = std::chrono::steady_clock::now()};
}

} // namespace

chronicle::chronicle(const chronicle_settings& settings,
                     transport::telemetry::node_metrics& metrics)
    : sampler_(settings.otlp.sampling),
      exporter_(settings.otlp, metrics),
      log_(settings.log_folder, settings.node, metrics.exports()) {}

std::optional<cluster::request_story> chronicle::begin(const transport::http::request& request,
                                                       std::uint64_t random) {
  const std::uint64_t id = next_random(random);
  const bool may_be_logged = is_in_sample(id, log_.highest_sample());
  if (!may_be_logged && !exporter_.takes_traces()) {
    return std::nullopt;
  }
  const std::optional<cluster::trace_context> caller = transport::otlp::callers_span(request);
  cluster::trace_context span =
      caller.value_or(cluster::trace_context{{next_random(random), next_random(random)}});
  span.span = id;
  span.is_sampled =
      exporter_.takes_traces() &&
      sampler_.picks(span.trace, caller ? std::optional(caller->is_sampled) : std::nullopt,
                     std::chrono::steady_clock::now());
  if (!may_be_logged && !span.is_sampled) {
    return std::nullopt;
  }
  cluster::request_story story =
      story_from_now(std::move(span), caller ? std::optional(caller->span) : std::nullopt);
  if (may_be_logged) {
    story.contents.emplace();
  }
  return story;
}

std::optional<cluster::request_story> chronicle::begin_below(const cluster::trace_context& parent,
                                                             std::uint64_t random) {
  if (!parent.is_sampled) {
    return std::nullopt;
  }
  cluster::trace_context span = parent;
  span.span = next_random(random);
  return story_from_now(std::move(span), parent.span);
}

bool chronicle::logs(const cluster::request_story& story, const std::string& endpoint) const {
  return is_in_sample(story.span.span, log_.sample_of(endpoint));
}

void chronicle::finish(cluster::request_story story) {
  std::optional<cluster::story_contents> contents = std::exchange(story.contents, std::nullopt);
  if (story.span.is_sampled) {
    exporter_.send_trace(story);
  }
  if (contents && logs(story, story.record.endpoint)) {
    story.contents = std::move(contents);
    log_.add(std::move(story));
  }
}

} // namespace troupe::actors
