#include "tools/sim/route/scoreboard.hpp"

#include "cluster/cost/prices.hpp"

namespace troupe::tools::sim {

scoreboard::scoreboard(const workload& traffic, const fleet_settings& settings,
                       std::uint64_t judged, std::optional<seconds> window)
    : traffic_(traffic),
      targets_(settings.targets),
      prices_(cluster::units_on(settings.hardware.costs)),
      window_(window),
      score_{.requests = judged,
             .elapsed = window.value_or(seconds::zero()),
             .replicas = std::vector<replica_score>(settings.replicas)} {
  // A cached token is charged for, but takes none of a replica's time.
  prices_.cached_input = 0;
}

void scoreboard::arrive(engine::sequence_id id, time_point now) {
  if (is_judged(id)) {
    const trace_request& shape = traffic_.shape(static_cast<std::uint64_t>(id));
    clients_.push_back({.arrived = now});
    score_.tokens += shape.input_tokens + shape.output_tokens;
  }
}

void scoreboard::reject_as_too_long(engine::sequence_id id) {
  score_.too_long += is_judged(id) ? 1 : 0;
}

void scoreboard::refuse(engine::sequence_id id) {
  score_.refused += is_judged(id) ? 1 : 0;
}

void scoreboard::hear(std::size_t replica, const engine::sequence_update& update, time_point now) {
  if (update.tokens.empty()) {
    refuse(update.id);
    return;
  }
  if (!is_judged(update.id)) {
    return;
  }
  const auto number = static_cast<std::uint64_t>(update.id);
  client& listener = clients_[number];
  const bool is_first = listener.output_tokens++ == 0;
  if (is_first) {
    listener.first_token = now;
    listener.cached_tokens = update.cached_tokens.value_or(0);
  }
  if (!window_) {
    score_.elapsed = now - dawn;
  }
  if (!window_ || now - dawn <= *window_) {
    score_.input_done += is_first ? traffic_.shape(number).input_tokens : 0;
    ++score_.output_done;
  }
  if (update.end) {
    judge(replica, number, now);
  }
}

void scoreboard::judge(std::size_t replica, std::uint64_t number, time_point now) {
  const auto& [arrived, first_token, cached, output] = clients_[number];
  const trace_request& shape = traffic_.shape(number);
  const double wait = seconds(first_token - arrived).count();
  const double gap = output > 1 ? seconds(now - first_token).count() / (output - 1) : 0;
  if (wait > targets_.first_token_seconds) {
    ++score_.late;
  } else if (gap > targets_.token_seconds) {
    ++score_.slow;
  } else {
    ++score_.met;
    score_.met_tokens += shape.input_tokens + output;
  }
  score_.first_token_seconds.push_back(wait);
  if (output > 1) {
    score_.token_gap_seconds.push_back(gap);
  }
  score_.input_tokens += shape.input_tokens;
  score_.cached_tokens += cached;

  cluster::token_work work = cluster::prompt_work(shape.input_tokens, cached);
  work += cluster::output_work(shape.input_tokens, output);
  ++score_.replicas[replica].requests;
  score_.replicas[replica].model_units += prices_.of(work).total();
}

} // namespace troupe::tools::sim
