#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/batching/block_pool.hpp"
#include "engine/batching/prompt_lookup.hpp"
#include "engine/device/step_batch.hpp"
#include "engine/types/precedence.hpp"
#include "engine/types/pulse.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// The blocks that a sequence lacks, as a transfer is to bring them.
struct fetch_order {
  sequence_id id{};
  kv_source source;
  std::string scope;
  /// From position 0.
  std::vector<token_id> tokens;
  precedence urgency;
  /// Has room for `tokens`. Its published blocks came from the cache, and the rest are empty.
  block_table table{block_owner::inbound_transfer};
};

/// What a `fetch_order`'s table holds in the end.
struct fetched_tokens {
  std::size_t count = 0;
  /// Those at the start that no worker has had to compute for it.
  std::size_t cached = 0;
};

/// One sequence's progress: its tokens, how many of them are in its blocks, and what it has yet to
/// report. Prefill, decode and recomputing are all one thing, catching up with the tokens.
class sequence_state {
public:
  sequence_state(sequence_id id, sequence_request request);

  [[nodiscard]] sequence_id id() const { return id_; }
  [[nodiscard]] std::span<const block_id> blocks() const { return table_.blocks(); }

  /// Present until it has been asked, or found needless.
  [[nodiscard]] const std::optional<kv_source>& source() const { return request_.source; }
  [[nodiscard]] bool is_precopy() const {
    return request_.source && request_.source->purpose == transfer_purpose::precopy;
  }

  /// Its prompt and its output so far.
  [[nodiscard]] std::size_t size() const { return tokens_.size(); }
  /// Tokens that are not in its blocks yet. At least 1 until it ends.
  [[nodiscard]] std::size_t uncomputed() const { return tokens_.size() - computed_; }
  [[nodiscard]] bool decoding() const { return uncomputed() == 1; }
  /// Whether any step has worked on it.
  [[nodiscard]] bool started() const { return reached_ > 0; }
  /// Present once it is to draw no more tokens.
  [[nodiscard]] std::optional<finish_reason> finished() const;

  /// The blocks that it lacks for its tokens and one block's worth of output more.
  [[nodiscard]] std::size_t blocks_wanted() const;
  /// Whether `other` has yet to compute the block that this one could take from the cache next.
  [[nodiscard]] bool can_share_work_of(const sequence_state& other) const;

  /// Skips whatever the cache has, short of the first token whose logits are needed.
  void reuse_prefix(block_pool& pool);
  /// Takes blocks for all its tokens, or none.
  [[nodiscard]] bool reserve(block_pool& pool);
  /// It can go on later, by recomputing.
  void release(block_pool& pool);

  /// Whether its source is worth asking for what `reuse_prefix` has left.
  [[nodiscard]] bool should_fetch() const;
  /// Hands its blocks, which it must have reserved, to a transfer.
  [[nodiscard]] fetch_order begin_fetch(block_pool& pool);
  /// Empties the transfer's table, and goes on from what it held.
  void end_fetch(block_pool& pool, block_table& table, fetched_tokens tokens);
  void forget_source() { request_.source.reset(); }

  /// How many leading tokens of `wanted` are in its blocks.
  [[nodiscard]] std::size_t holds(prefix wanted) const;
  void lend(block_pool& pool, block_table& loan, std::size_t tokens) const;

  /// For one that is decoding. Reserves room for up to `most` guesses, each at least that likely to
  /// be reached and right, and returns their number. The next `plan` may count them as tokens.
  [[nodiscard]] std::size_t guess(block_pool& pool, std::size_t most, double least_chance);

  /// What its next `count` tokens add to a step.
  [[nodiscard]] step_size size_of_next(std::size_t count) const;
  /// Appends its next `count` tokens as the rows from `first_row` on.
  void plan(step_batch& batch, std::uint32_t first_row, std::size_t count) const;
  /// Takes in the results of that plan's readouts. Returns an update if there is news.
  std::optional<sequence_update> advance(block_pool& pool, std::size_t count,
                                         std::span<scored_token> results);

private:
  void take_draws(std::span<scored_token> draws, sequence_update& update);
  [[nodiscard]] bool has_lost_its_way() const;
  [[nodiscard]] std::string_view picture_rows_of_next(std::size_t count) const;
  [[nodiscard]] prefix first(std::size_t count) const;
  /// The first position whose logits are still needed, or else the last position.
  [[nodiscard]] std::size_t next_readout() const;
  [[nodiscard]] std::size_t unscored() const;
  [[nodiscard]] std::size_t tokens_to_fetch() const;

  sequence_id id_;
  /// Its prompt and earlier output have moved to `tokens_`.
  sequence_request request_;
  std::size_t prompt_tokens_;
  std::vector<token_id> tokens_;
  prompt_lookup lookup_;
  /// `tokens_`, and the latest guesses.
  std::vector<token_id> with_guesses_;
  block_table table_;
  std::size_t computed_ = 0;
  /// The highest `computed_` after any step. Finding its own work again is no cache hit.
  std::size_t reached_ = 0;
  std::size_t cached_tokens_ = 0;
  std::size_t scored_ = 0;
  /// Gathered for the first update.
  std::vector<scored_token> prompt_scores_;
  bool reported_ = false;
};

} // namespace troupe::engine
