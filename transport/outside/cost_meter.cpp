#include "transport/outside/cost_meter.hpp"

#include <algorithm>
#include <cmath>

namespace troupe::transport::outside {
namespace {

/// About what hosts charge for a generated token, in tokens of a prompt.
constexpr double usual_price_of_output = 4;

bool has_moved(double before, double now) {
  return std::abs(now - before) > before / 4;
}

} // namespace

void cost_meter::rate::add(double more_units, double more_seconds) {
  constexpr double kept = 0.97;
  if (more_units > 0) {
    units = (units * kept) + more_units;
    seconds = (seconds * kept) + more_seconds;
  }
}

void cost_meter::record(const job_timing& job) {
  // The first token comes with the prompt.
  const double generated = std::max(job.generated - 1, 0.0);
  const double size = std::max(job.size, 1.0);
  const bool is_known = prompt_.each() > 0;
  const double weight =
      is_known ? seconds_per_generated_token() / prompt_.each() : usual_price_of_output;
  const double prompt_seconds =
      job.prompt_seconds.value_or(job.seconds * size / (size + (weight * generated)));
  prompt_.add(size, prompt_seconds);
  generation_.add(generated, job.seconds - prompt_seconds);
  ++jobs_;
}

double cost_meter::seconds_per_generated_token() const {
  return generation_.units > 0 ? generation_.each() : usual_price_of_output * prompt_.each();
}

std::optional<engine::step_costs> cost_meter::take_news() {
  // The first that are told fix the prices, and a first job may have met a cold engine.
  constexpr std::uint64_t fewest_jobs = 3;
  constexpr std::uint32_t tokens_per_step = 256;
  const double token = prompt_.each();
  const double readout =
      generation_.units > 0 ? std::max(seconds_per_generated_token() - token, 0.0) : 0;
  const bool is_news = !told_ || has_moved(told_->token_seconds, token) ||
                       has_moved(told_->token_seconds + told_->readout_seconds, token + readout);
  if (jobs_ < fewest_jobs || token <= 0 || !is_news) {
    return std::nullopt;
  }
  told_ = {.token_seconds = token, .readout_seconds = readout, .step_tokens = tokens_per_step};
  return told_;
}

} // namespace troupe::transport::outside
