#include "engine/batching/sequence_state.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/batching/step_size.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine {

sequence_state::sequence_state(sequence_id id, sequence_request request)
    : id_(id),
      request_(std::move(request)),
      prompt_tokens_(request_.prompt.size()),
      tokens_(std::exchange(request_.prompt, {})) {
  const auto generated = std::exchange(request_.generated, {});
  tokens_.insert(tokens_.end(), generated.begin(), generated.end());
}

std::optional<finish_reason> sequence_state::finished() const {
  const auto output = tokens_.size() - prompt_tokens_;
  if (output > 0 && std::ranges::count(request_.end_tokens, tokens_.back()) > 0) {
    return finish_reason::end_token;
  }
  if (output >= request_.max_tokens || has_lost_its_way()) {
    return finish_reason::length;
  }
  return std::nullopt;
}

std::size_t sequence_state::blocks_wanted() const {
  // The last token of the output is drawn but never computed.
  const auto most = std::max(prompt_tokens_ + request_.max_tokens - 1, tokens_.size());
  return blocks_for(std::min(tokens_.size() + block_tokens, most)) - blocks().size();
}

bool sequence_state::can_share_work_of(const sequence_state& other) const {
  const auto end = table_.published_tokens() + block_tokens;
  return end <= next_readout() && other.computed_ < end && end <= other.tokens_.size() &&
         request_.cache_scope == other.request_.cache_scope &&
         std::ranges::equal(first(end).tokens, other.first(end).tokens);
}

void sequence_state::reuse_prefix(block_pool& pool) {
  pool.reuse(table_, first(next_readout()));
  computed_ = std::max(computed_, table_.published_tokens());
}

bool sequence_state::reserve(block_pool& pool) {
  return pool.grow(table_, tokens_.size());
}

void sequence_state::release(block_pool& pool) {
  pool.release(table_);
  computed_ = 0;
}

bool sequence_state::should_fetch() const {
  return request_.source &&
         computed_ + std::max(request_.source->least_tokens, 1U) <= tokens_to_fetch();
}

fetch_order sequence_state::begin_fetch(block_pool& pool) {
  invariant(source().has_value(), "only a sequence with a source fetches");
  const prefix wanted = first(tokens_to_fetch());
  fetch_order order{.id = id_,
                    .source = *source(),
                    .scope = std::string(wanted.scope),
                    .tokens = {wanted.tokens.begin(), wanted.tokens.end()},
                    .urgency = precedence_of(request_)};
  pool.share(order.table, table_, blocks_for(wanted.tokens.size()));
  release(pool);
  return order;
}

void sequence_state::end_fetch(block_pool& pool, block_table& table, fetched_tokens tokens) {
  pool.share(table_, table, blocks_for(tokens.count));
  // First, since publishing may give these blocks ancestors that the transfer does not hold.
  pool.release(table);
  computed_ = tokens.count;
  reached_ = tokens.count;
  cached_tokens_ = std::min(tokens.cached, prompt_tokens_);
  pool.publish(table_, first(computed_));
}

std::size_t sequence_state::holds(prefix wanted) const {
  if (wanted.scope != request_.cache_scope) {
    return 0;
  }
  const auto own = first(computed_).tokens;
  return static_cast<std::size_t>(std::ranges::mismatch(own, wanted.tokens).in1 - own.begin());
}

void sequence_state::lend(block_pool& pool, block_table& loan, std::size_t tokens) const {
  pool.share(loan, table_, blocks_for(tokens));
}

// Admission has left room for a block's worth of output, so guesses take no other sequence's.
std::size_t sequence_state::guess(block_pool& pool, std::size_t most, double least_chance) {
  const std::size_t output = tokens_.size() - prompt_tokens_;
  if (request_.guide || !reported_ || output >= request_.max_tokens) {
    return 0;
  }
  lookup_.follow(tokens_);
  const std::span<const token_id> guesses = lookup_.guesses(tokens_);
  most = std::min(
      {most, guesses.size(), std::size_t{block_tokens} - 1, request_.max_tokens - output - 1});
  std::size_t count = 0;
  double chance = 1;
  for (; count < most && !is_picture_token(guesses[count]); ++count) {
    chance *= lookup_.chance_of(count);
    if (chance < least_chance) {
      break;
    }
  }
  if (count == 0 || !pool.grow(table_, tokens_.size() + count)) {
    return 0;
  }
  with_guesses_ = tokens_;
  std::ranges::copy(guesses.first(count), std::back_inserter(with_guesses_));
  return count;
}

step_size sequence_state::size_of_next(std::size_t count) const {
  const auto end = computed_ + count;
  const auto scores = std::clamp(end, scored_, scored_ + unscored()) - scored_;
  step_size size{.readouts = static_cast<std::uint32_t>(scores + (end == tokens_.size() ? 1 : 0))};
  add_run(size, computed_, count);
  return size;
}

std::string_view sequence_state::picture_rows_of_next(std::size_t count) const {
  const std::string_view rows = request_.picture_rows;
  if (rows.empty() || computed_ >= prompt_tokens_) {
    return {};
  }
  const auto before = [&](std::size_t position) {
    const auto tokens = std::span(tokens_).first(std::min(position, prompt_tokens_));
    return static_cast<std::size_t>(std::ranges::count_if(tokens, is_picture_token));
  };
  const std::size_t row_bytes = rows.size() / before(prompt_tokens_);
  return rows.substr(0, before(computed_ + count) * row_bytes)
      .substr(before(computed_) * row_bytes);
}

void sequence_state::plan(step_batch& batch, std::uint32_t first_row, std::size_t count) const {
  const std::span<const token_id> tokens = count > uncomputed() ? with_guesses_ : tokens_;
  const auto end = computed_ + count;
  batch.segments.push_back({
      .first_position = static_cast<std::uint32_t>(computed_),
      .tokens = tokens.subspan(computed_, count),
      .blocks = blocks().first(blocks_for(end)),
      .picture_rows = picture_rows_of_next(count),
  });
  const auto read = [&](std::size_t position, std::optional<token_id> given) {
    batch.readouts.push_back({
        .row = first_row + static_cast<std::uint32_t>(position - computed_),
        .sampling = &request_.sampling,
        .history = tokens.first(position + 1),
        .prompt_tokens = static_cast<std::uint32_t>(std::min(prompt_tokens_, position + 1)),
        .given = given,
        .top_logprobs = request_.top_logprobs,
        .guide = given ? nullptr : request_.guide.get(),
    });
  };
  for (auto position = scored_; position < std::min(end, scored_ + unscored()); ++position) {
    read(position, tokens[position + 1]);
  }
  for (auto position = tokens_.size() - 1; position < end && !finished(); ++position) {
    read(position, std::nullopt);
  }
}

std::optional<sequence_update> sequence_state::advance(block_pool& pool, std::size_t count,
                                                       std::span<scored_token> results) {
  const auto skipped_to = std::min(computed_, prompt_tokens_);
  cached_tokens_ += skipped_to - std::min(skipped_to, reached_);
  computed_ += std::min(count, uncomputed());
  reached_ = std::max(reached_, computed_);
  pool.publish(table_, first(computed_));

  while (unscored() > 0 && !results.empty()) {
    prompt_scores_.push_back(std::move(results.front()));
    results = results.subspan(1);
    ++scored_;
  }
  if (uncomputed() > 0) {
    return std::nullopt;
  }

  sequence_update update{.id = id_};
  if (!std::exchange(reported_, true)) {
    update.cached_tokens = static_cast<std::uint32_t>(cached_tokens_);
    update.prompt_scores = std::exchange(prompt_scores_, {});
  }
  if (!finished()) {
    take_draws(results, update);
    pool.publish(table_, first(computed_));
  }
  if (const auto reason = finished()) {
    update.end = sequence_end{.reason = *reason};
  }
  return update;
}

// A draw depends only on the tokens before it, so one after guesses that were right is the very
// one that a later step would have made.
void sequence_state::take_draws(std::span<scored_token> draws, sequence_update& update) {
  invariant(!draws.empty(), "a sequence that has caught up draws a token");
  for (scored_token& draw : draws) {
    const token_id token = draw.token;
    const bool is_last = &draw == &draws.back();
    tokens_.push_back(token);
    update.tokens.push_back(std::move(draw));
    if (is_last || finished() || token != with_guesses_[tokens_.size() - 1]) {
      break;
    }
    reached_ = std::max(reached_, ++computed_);
  }
}

bool sequence_state::has_lost_its_way() const {
  return request_.guide && request_.guide->has_given_up();
}

prefix sequence_state::first(std::size_t count) const {
  return {.scope = request_.cache_scope, .tokens = std::span(tokens_).first(count)};
}

std::size_t sequence_state::next_readout() const {
  return unscored() > 0 ? scored_ : tokens_.size() - 1;
}

std::size_t sequence_state::unscored() const {
  return request_.score_prompt ? prompt_tokens_ - 1 - scored_ : 0;
}

// A precopy passes its blocks on through the cache, which has only full ones.
std::size_t sequence_state::tokens_to_fetch() const {
  return next_readout() - (is_precopy() ? next_readout() % block_tokens : 0);
}

} // namespace troupe::engine
