#include "engine/sampling/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <ranges>
#include <utility>

#include "engine/sampling/random_draws.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine {
namespace {

using limits = std::numeric_limits<float>;

float without_nan(float logit) {
  return std::isnan(logit) ? -limits::infinity() : logit;
}

float finite(float logit) {
  return std::clamp(without_nan(logit), limits::lowest(), limits::max());
}

std::span<const float> tile_of(std::span<const float> row, std::size_t tile) {
  const auto rest = row.subspan(tile * tile_kernels::tile_size);
  return rest.first(std::min(tile_kernels::tile_size, rest.size()));
}

/// The index of the first `value` in a tile that is known to hold it.
std::size_t find_in_tile(std::span<const float> row, std::size_t tile, float value) {
  const auto values = tile_of(row, tile);
  const auto found = std::ranges::find(values, value, without_nan);
  return tile * tile_kernels::tile_size + static_cast<std::size_t>(found - values.begin());
}

/// An allowed token is likelier than any other, whatever the model gave it.
void keep_allowed(std::span<float> logits, token_mask allowed) {
  for (std::size_t word = 0; word < allowed.size(); ++word) {
    const auto rest = logits.subspan(word * tokens_per_mask_word);
    std::uint32_t bits = allowed[word];
    for (float& logit : rest.first(std::min(tokens_per_mask_word, rest.size()))) {
      logit = (bits & 1U) != 0 ? finite(logit) : -limits::infinity();
      bits >>= 1U;
    }
  }
}

double total(std::span<const float> sums) {
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// Walks `target` down the values from `least` up, to the one that it falls in. Should rounding
/// carry it past the end, that is the last one above zero.
std::size_t descend(std::span<const float> values, float least, double& target) {
  std::size_t last = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index] >= least) {
      if (target < values[index]) {
        return index;
      }
      target -= values[index];
      last = index;
    }
  }
  target = values[last];
  return last;
}

} // namespace

scored_token sampler::read(std::span<float> logits, const readout& request) {
  invariant(!logits.empty(), "a vocabulary has tokens");
  const auto alternatives = request.top_logprobs.value_or(0);
  if (request.given) {
    return score(logits, *request.given, alternatives);
  }
  if (!request.top_logprobs) {
    return {.token = choose(logits, request)};
  }
  logits_copy_.assign(logits.begin(), logits.end());
  return score(logits, choose(logits_copy_, request), alternatives);
}

token_id sampler::choose(std::span<float> logits, const readout& request) {
  invariant(request.sampling != nullptr, "a readout that draws says how");
  const auto& params = *request.sampling;
  adjust(logits, request);
  keep_allowed(logits, request.allowed_tokens());
  const bool random = params.temperature > 0;
  if (!random) {
    return static_cast<token_id>(find_peak(logits));
  }
  const std::size_t top_k = params.top_k.value_or(0);
  if (top_k == 0 || top_k >= logits.size()) {
    return static_cast<token_id>(draw(logits, request));
  }
  find_likeliest(logits, top_k);
  shortlist_.resize(top_k);
  std::ranges::transform(candidates_, shortlist_.begin(), &candidate::logit);
  return candidates_[draw(shortlist_, request)].token;
}

scored_token sampler::score(std::span<float> logits, token_id token, std::size_t alternatives) {
  invariant(token >= 0 && std::cmp_less(token, logits.size()), "a scored token has a logit");
  find_likeliest(logits, std::clamp<std::size_t>(alternatives, 1, logits.size()));
  std::ranges::sort(candidates_, std::less{});
  const float peak = finite(candidates_.front().logit);
  const float own_logit = logits[static_cast<std::size_t>(token)];

  tile_sums_.resize(tile_kernels::tiles(logits.size()));
  kernels_->weigh(logits, peak, std::numbers::log2e_v<float>, tile_sums_);
  const double log_total = std::log(std::max(total(tile_sums_), 1.0));
  const auto logprob = [&](float logit) {
    const double below_peak = std::min<double>(without_nan(logit), peak) - peak;
    return static_cast<float>(std::max<double>(below_peak - log_total, lowest_logprob));
  };

  scored_token scored{.token = token, .logprob = logprob(own_logit)};
  candidates_.resize(std::min(alternatives, candidates_.size()));
  scored.alternatives.reserve(candidates_.size());
  for (const auto& likely : candidates_) {
    scored.alternatives.push_back({.token = likely.token, .logprob = logprob(likely.logit)});
  }
  return scored;
}

void sampler::adjust(std::span<float> logits, const readout& request) {
  const auto& params = *request.sampling;
  const auto index_of = [&](token_id token) {
    invariant(token >= 0 && std::cmp_less(token, logits.size()), "an adjusted token has a logit");
    return static_cast<std::size_t>(token);
  };
  for (const auto& [token, bias] : params.logit_bias) {
    logits[index_of(token)] += bias;
  }

  occurrences_.resize(logits.size());
  const auto for_each_distinct = [&](std::span<const token_id> tokens, auto penalize) {
    auto words = tokens | std::views::filter(std::not_fn(is_picture_token));
    for (const auto token : words) {
      ++occurrences_[index_of(token)];
    }
    for (const auto token : words) {
      if (const auto count = std::exchange(occurrences_[index_of(token)], 0); count > 0) {
        penalize(logits[index_of(token)], static_cast<float>(count));
      }
    }
  };
  if (params.repetition_penalty != 1) {
    for_each_distinct(request.history, [&](float& logit, float /*count*/) {
      logit = logit > 0 ? logit / params.repetition_penalty : logit * params.repetition_penalty;
    });
  }
  if (params.presence_penalty != 0 || params.frequency_penalty != 0) {
    for_each_distinct(request.history.subspan(request.prompt_tokens),
                      [&](float& logit, float count) {
                        logit -= params.presence_penalty + count * params.frequency_penalty;
                      });
  }
}

// `top_p` needs no sorting. A token is in the nucleus if the likelier ones together fall short of
// it, and one pass tells. If a drawn token is outside, then so is every token that is no likelier,
// and the draw is repeated without them. Each repeat halves the mass left, on average.
std::size_t sampler::draw(std::span<float> logits, const readout& request) {
  const auto& params = *request.sampling;
  const auto likeliest = find_peak(logits);
  const float scale =
      std::clamp(std::numbers::log2e_v<float> / params.temperature, limits::min(), limits::max());
  tile_sums_.resize(tile_maxima_.size());
  kernels_->weigh(logits, finite(logits[likeliest]), scale, tile_sums_);
  const std::span<const float> weights = logits;

  double mass = total(tile_sums_);
  if (mass == 0) {
    return likeliest;
  }
  const double nucleus_mass = params.top_p * mass;
  float least = limits::min();
  const auto keep_from = [&](float weight) {
    least = weight;
    kernels_->sum_from(weights, least, tile_sums_);
    mass = total(tile_sums_);
  };
  // The likeliest token weighs 1, so `min_p` is itself a weight.
  if (params.min_p > least) {
    keep_from(std::min(params.min_p, 1.0F));
  }

  random_draws random(params.seed, params.choice,
                      static_cast<std::uint32_t>(request.history.size()));
  while (true) {
    const auto drawn = locate(weights, least, random.next() * mass);
    if (params.top_p >= 1 || weights[drawn] >= 1) {
      return drawn;
    }
    keep_from(std::nextafter(weights[drawn], limits::infinity()));
    if (mass < nucleus_mass) {
      return drawn;
    }
  }
}

std::size_t sampler::locate(std::span<const float> weights, float least, double target) const {
  const auto tile = descend(tile_sums_, least, target);
  return tile * tile_kernels::tile_size + descend(tile_of(weights, tile), least, target);
}

std::size_t sampler::find_peak(std::span<const float> logits) {
  tile_maxima_.resize(tile_kernels::tiles(logits.size()));
  kernels_->maxima(logits, tile_maxima_);
  group_maxima_.resize(tile_kernels::tiles(tile_maxima_.size()));
  kernels_->maxima(tile_maxima_, group_maxima_);
  const auto peak = std::ranges::max_element(group_maxima_);
  const auto group = static_cast<std::size_t>(peak - group_maxima_.begin());
  return find_in_tile(logits, find_in_tile(tile_maxima_, group, *peak), *peak);
}

void sampler::find_likeliest(std::span<const float> logits, std::size_t count) {
  const auto likeliest = find_peak(logits);
  if (count == 1) {
    candidates_.assign(1, {without_nan(logits[likeliest]), static_cast<token_id>(likeliest)});
    return;
  }
  // At least `count` logits reach the `count`th largest maximum of a tile, and seldom many more.
  const auto last = static_cast<std::ptrdiff_t>(count - 1);
  float bound = -limits::infinity();
  if (count <= tile_maxima_.size()) {
    shortlist_ = tile_maxima_;
    std::nth_element(shortlist_.begin(), shortlist_.begin() + last, shortlist_.end(),
                     std::greater{});
    bound = shortlist_[count - 1];
  }
  candidates_.clear();
  for (std::size_t tile = 0; tile < tile_maxima_.size(); ++tile) {
    if (tile_maxima_[tile] < bound) {
      continue;
    }
    auto token = static_cast<token_id>(tile * tile_kernels::tile_size);
    for (const float logit : tile_of(logits, tile)) {
      if (without_nan(logit) >= bound) {
        candidates_.push_back({without_nan(logit), token});
      }
      ++token;
    }
  }
  // Selecting in a copy keeps the order, and so the draw, the same under any standard library.
  ranking_ = candidates_;
  std::nth_element(ranking_.begin(), ranking_.begin() + last, ranking_.end());
  std::erase_if(candidates_, [&](const candidate& other) { return ranking_[count - 1] < other; });
}

} // namespace troupe::engine
