#include "transport/otlp/spans.hpp"

#include <utility>

#include <fmt/format.h>

#include "cluster/types/model_failure.hpp"

namespace troupe::transport::otlp {
namespace {

using cluster::request_outcome;
using cluster::story_step;

/// 0.7, and not the double that is nearest to its float.
double as_written(float number) {
  return std::stod(fmt::to_string(number));
}

void add_gen_ai(const cluster::request_story& story, std::vector<attribute>& to) {
  const cluster::token_work& used = story.record.used;
  to.insert(to.end(), {{"gen_ai.operation.name", std::string(story.operation)},
                       {"gen_ai.provider.name", "troupe"},
                       {"gen_ai.request.model", story.record.endpoint},
                       {"gen_ai.usage.input_tokens", used.uncached_input + used.cached_input},
                       {"gen_ai.usage.cache_read.input_tokens", used.cached_input},
                       {"gen_ai.usage.output_tokens", used.output}});
  const auto& [max_tokens, temperature, top_p] = story.wishes;
  if (max_tokens) {
    to.push_back({"gen_ai.request.max_tokens", std::uint64_t{*max_tokens}});
  }
  if (temperature) {
    to.push_back({"gen_ai.request.temperature", as_written(*temperature)});
  }
  if (top_p) {
    to.push_back({"gen_ai.request.top_p", as_written(*top_p)});
  }
  if (!story.finish_reasons.empty()) {
    to.push_back({"gen_ai.response.finish_reasons", story.finish_reasons});
  }
}

span own_span(const cluster::request_story& story) {
  const cluster::request_record& record = story.record;
  const std::string outcome(to_string(record.outcome));
  span own{
      fmt::format("{}{}{}", story.operation, record.endpoint.empty() ? "" : " ", record.endpoint),
      story.began,
      story.ended,
      {{"troupe.request_id", record.label},
       {"troupe.endpoint", record.endpoint},
       {"troupe.revision", story.revision},
       {"troupe.tenant", record.tenant},
       {"troupe.outcome", outcome},
       {"troupe.model_units", record.charge.total()}}};
  if (!story.route.empty()) {
    own.attributes.push_back({"http.request.method", "POST"});
    own.attributes.push_back({"http.route", std::string(story.route)});
  }
  if (story.status) {
    own.attributes.push_back({"http.response.status_code", std::uint64_t{*story.status}});
  }
  if (story.operation != "predict") {
    add_gen_ai(story, own.attributes);
  }
  if (record.outcome != request_outcome::completed &&
      record.outcome != request_outcome::cancelled) {
    own.attributes.push_back({"error.type", outcome});
  }
  // A server's span does not fail by its client's fault.
  if (record.outcome == request_outcome::failed || record.outcome == request_outcome::overloaded) {
    own.error = cluster::without_models_words(record.detail);
  }
  return own;
}

/// A request is in one phase at a time. A transfer and a failover lie beside those.
class phase_reader {
public:
  explicit phase_reader(const cluster::request_story& story)
      : story_(story), spans_{own_span(story)} {}

  std::vector<span> read() && {
    for (const cluster::story_mark& mark : story_.marks) {
      take(mark);
    }
    return std::move(spans_);
  }

private:
  void take(const cluster::story_mark& mark) {
    switch (mark.step) {
      case story_step::dispatched:
        if (const auto loss = std::exchange(loss_, std::nullopt); loss && !failover_) {
          failover_ = begin("failover", loss->time);
          spans_.back().attributes.push_back({"troupe.reason", loss->text});
        }
        ++attempt_;
        replica_.clear();
        enter("queue", mark.time);
        break;
      case story_step::placed:
        replica_ = mark.text;
        enter(story_.is_job ? "predict" : "prefill", mark.time);
        break;
      case story_step::fetched:
        add_transfer(mark);
        break;
      case story_step::first_output:
        end(failover_, mark.time);
        if (!story_.is_job) {
          enter("decode", mark.time);
        }
        break;
      case story_step::lost:
        if (phase_) {
          spans_[*phase_].error = mark.text;
        }
        end(phase_, mark.time);
        loss_ = mark;
        break;
    }
  }

  void add_transfer(const cluster::story_mark& mark) {
    const engine::fetch_result& fetched = mark.fetched;
    span& transfer = spans_[begin("transfer", phase_ ? spans_[*phase_].began : mark.time)];
    transfer.ended = mark.time;
    transfer.error = fetched.error;
    transfer.attributes.insert(
        transfer.attributes.end(),
        {{"troupe.transfer.purpose", std::string(to_string(fetched.purpose))},
         {"troupe.transfer.transport", fetched.transport},
         {"troupe.transfer.bytes", fetched.bytes}});
  }

  void enter(const char* phase, cluster::time_point time) {
    end(phase_, time);
    phase_ = begin(phase, time);
  }

  /// Unless it is ended, it lasts as long as the request.
  std::size_t begin(const char* name, cluster::time_point time) {
    spans_.push_back(
        {name, time, story_.ended, {{"troupe.attempt", attempt_}, {"troupe.replica", replica_}}});
    return spans_.size() - 1;
  }

  void end(std::optional<std::size_t>& open, cluster::time_point time) {
    if (const auto index = std::exchange(open, std::nullopt)) {
      spans_[*index].ended = time;
    }
  }

  const cluster::request_story& story_;
  std::vector<span> spans_;
  std::optional<std::size_t> phase_;
  std::optional<std::size_t> failover_;
  std::optional<cluster::story_mark> loss_;
  std::uint64_t attempt_ = 0;
  std::string replica_;
};

} // namespace

std::vector<span> spans_of(const cluster::request_story& story) {
  return phase_reader(story).read();
}

} // namespace troupe::transport::otlp
