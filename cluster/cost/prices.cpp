#include "cluster/cost/prices.hpp"

namespace troupe::cluster {
namespace {

constexpr double seconds_per_minute = 60;

/// The sum of the contexts of `count` tokens that follow `before` others.
double attention_over(std::uint64_t before, std::uint64_t count) {
  const auto tokens = static_cast<double>(count);
  return tokens * (static_cast<double>(before) + ((tokens + 1) / 2));
}

} // namespace

token_work prompt_work(std::uint64_t tokens, std::uint64_t cached) {
  return {.uncached_input = tokens - cached,
          .cached_input = cached,
          .prefill_attention = attention_over(cached, tokens - cached)};
}

token_work output_work(std::uint64_t context, std::uint64_t tokens) {
  return {.output = tokens, .decode_attention = attention_over(context, tokens)};
}

token_work typical_work() {
  constexpr std::uint64_t input = 1024;
  constexpr std::uint64_t output = 256;
  token_work work = prompt_work(input, 0);
  work += output_work(input, output);
  return work;
}

// A prompt reads its context once for each step, and a stream once for each token.
price_list seconds_on(const engine::step_costs& costs, double streams) {
  const double input = costs.token_seconds + (costs.step_seconds / costs.step_tokens);
  return {
      .uncached_input = input,
      .output = costs.token_seconds + costs.readout_seconds + (costs.step_seconds / streams),
      .prefill_attention = costs.attended_seconds + (costs.context_seconds / costs.step_tokens),
      .decode_attention = costs.attended_seconds + costs.context_seconds,
      .media = input,
  };
}

price_list units_on(const engine::step_costs& costs) {
  constexpr double per_second = reference_units_per_minute / seconds_per_minute;
  const price_list time = seconds_on(costs);
  return {
      .uncached_input = per_second * time.uncached_input,
      .cached_input = per_second * time.uncached_input * cached_price_share,
      .output = per_second * time.output,
      .prefill_attention = per_second * time.prefill_attention,
      .decode_attention = per_second * time.decode_attention,
      .media = per_second * time.media,
  };
}

double units_per_minute(const engine::step_costs& costs, const price_list& prices) {
  const token_work work = typical_work();
  return seconds_per_minute * prices.of(work).total() / seconds_on(costs).of(work).total();
}

} // namespace troupe::cluster
