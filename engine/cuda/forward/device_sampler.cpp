#include "engine/cuda/forward/device_sampler.hpp"

#include <algorithm>
#include <utility>

namespace troupe::engine::cuda {
namespace {

// For each row, beside what one readout can need at most.
constexpr std::size_t usual_changes = 1024;
constexpr std::size_t usual_picks = 21;

} // namespace

device_sampler::device_sampler(int vocabulary, int most_rows, allocations& memory)
    : vocabulary_(vocabulary),
      places_(vocabulary),
      staged_rows_(memory, most_rows),
      staged_orders_(memory, most_rows),
      staged_changes_(memory, vocabulary + (most_rows * usual_changes)),
      staged_picks_(memory, vocabulary + (most_rows * usual_picks)),
      staged_masks_(memory, most_rows * mask_words(vocabulary)),
      logits_(memory.on_device<float>(static_cast<std::size_t>(most_rows) * width_of(vocabulary))) {
}

int device_sampler::begin(const gpu& device, std::span<const readout> readouts) {
  rows_.clear();
  orders_.clear();
  changes_.clear();
  masks_.clear();
  picks_ = 0;
  for (const readout& request :
       readouts.first(std::min(readouts.size(), staged_rows_.capacity()))) {
    sample_order order = order_for(request);
    const std::size_t picks = picks_ + 1 + order.alternatives;
    if (changes_.size() > staged_changes_.capacity() || picks > staged_picks_.capacity()) {
      changes_.resize(order.first_change);
      break;
    }
    if (const token_mask allowed = request.allowed_tokens(); !allowed.empty()) {
      invariant(allowed.size() == mask_words(vocabulary_), "a mask covers the vocabulary");
      order.mask = static_cast<int>(masks_.size() / allowed.size());
      masks_.insert(masks_.end(), allowed.begin(), allowed.end());
    }
    picks_ = picks;
    rows_.push_back(static_cast<int>(request.row));
    orders_.push_back(order);
  }
  staged_rows_.send(device, rows_);
  staged_orders_.send(device, orders_);
  staged_changes_.send(device, changes_);
  staged_masks_.send(device, masks_);
  return static_cast<int>(orders_.size());
}

void device_sampler::finish(const gpu& device, std::vector<scored_token>& tokens) const {
  sample({logits_, vocabulary_, staged_orders_.on_device(), staged_changes_.on_device(),
          staged_picks_.on_device(), staged_masks_.on_device()},
         static_cast<int>(orders_.size()), device.stream());
  const std::span picks = staged_picks_.fetch(device, picks_);
  device.finish();
  for (const sample_order& order : orders_) {
    const token_pick& own = picks[order.first_pick];
    scored_token& token = tokens.emplace_back(scored_token{.token = own.token});
    if (order.is_scored) {
      token.logprob = own.logprob;
    }
    for (const token_pick& other : picks.subspan(order.first_pick + 1, order.alternatives)) {
      token.alternatives.push_back({other.token, other.logprob});
    }
  }
}

sample_order device_sampler::order_for(const readout& request) {
  const auto vocabulary = static_cast<std::uint32_t>(vocabulary_);
  sample_order order{
      .first_change = static_cast<int>(changes_.size()),
      .is_scored = request.given || request.top_logprobs,
      .first_pick = static_cast<int>(picks_),
      .alternatives = static_cast<int>(std::min(request.top_logprobs.value_or(0), vocabulary))};
  if (request.given) {
    invariant(*request.given >= 0 && *request.given < vocabulary_, "a scored token has a logit");
    order.given = *request.given;
    return order;
  }
  invariant(request.sampling != nullptr, "a readout that draws says how");
  const sampling_params& params = *request.sampling;
  order.temperature = params.temperature;
  order.top_k = params.top_k && *params.top_k < vocabulary ? static_cast<int>(*params.top_k) : 0;
  order.top_p = params.top_p;
  order.min_p = params.min_p;
  order.random = {params.seed, params.choice, static_cast<std::uint32_t>(request.history.size())};
  add_changes(request);
  order.changes = static_cast<int>(changes_.size()) - order.first_change;
  return order;
}

void device_sampler::add_changes(const readout& request) {
  const sampling_params& params = *request.sampling;
  const std::size_t first = changes_.size();
  if (params.presence_penalty != 0 || params.frequency_penalty != 0) {
    // These come first, so each change so far is of a token in the output, and holds its count.
    for (const token_id token : request.history.subspan(request.prompt_tokens)) {
      ++change_of(token).deduction;
    }
    for (logit_change& change : std::span(changes_).subspan(first)) {
      change.deduction = params.presence_penalty + (change.deduction * params.frequency_penalty);
    }
  }
  if (params.repetition_penalty != 1) {
    for (const token_id token : request.history) {
      if (!is_picture_token(token)) {
        change_of(token).repetition_penalty = params.repetition_penalty;
      }
    }
  }
  for (const auto& [token, bias] : params.logit_bias) {
    change_of(token).bias += bias;
  }
  for (const logit_change& change : std::span(changes_).subspan(first)) {
    places_[change.token] = 0;
  }
}

logit_change& device_sampler::change_of(token_id token) {
  invariant(token >= 0 && token < vocabulary_, "an adjusted token has a logit");
  if (places_[token] == 0) {
    changes_.push_back({token});
    places_[token] = changes_.size();
  }
  return changes_[places_[token] - 1];
}

} // namespace troupe::engine::cuda
