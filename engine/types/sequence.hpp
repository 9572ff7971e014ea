#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/types/ids.hpp"
#include "engine/types/kv_transfer.hpp"

namespace troupe::engine {

class token_guide;

struct token_bias {
  token_id token = 0;
  float bias = 0;

  bool operator==(const token_bias&) const = default;
};

/// How logits become a token. The defaults change nothing. In order of use: bias, penalties,
/// temperature, top_k, top_p, min_p, and a draw that depends on (seed, choice, position) alone.
struct sampling_params {
  std::vector<token_bias> logit_bias;
  /// Divides the positive logits and multiplies the negative ones, of prompt and output tokens.
  float repetition_penalty = 1;
  /// Subtracted once from each token in the output.
  float presence_penalty = 0;
  /// Subtracted for each time a token is in the output.
  float frequency_penalty = 0;
  /// 0 takes the likeliest token, and the lowest id among equals.
  float temperature = 1;
  std::optional<std::uint32_t> top_k;
  float top_p = 1;
  float min_p = 0;
  std::uint64_t seed = 0;
  /// Tells apart the sequences of one request, which share a seed.
  std::uint32_t choice = 0;

  bool operator==(const sampling_params&) const = default;
};

/// Work for a runtime that takes no tokens. Only the ingress and the worker look inside.
struct opaque_job {
  std::string payload;
  /// Rows, or tokens of text: what routing and prices count in place of a prompt's tokens.
  std::uint32_t size = 1;
  /// Jobs with the same one are likely to share a cached prefix.
  std::optional<std::uint64_t> affinity;

  bool operator==(const opaque_job&) const = default;
};

/// Everything needed to produce one choice. With `generated` it is the whole state of a stream, so
/// any replica can take one over.
struct sequence_request {
  std::vector<token_id> prompt;
  /// Output that an earlier attempt has delivered. The sequence goes on after it.
  std::vector<token_id> generated;
  sampling_params sampling;
  /// Counts `generated` too. 0 only reads the prompt.
  std::uint32_t max_tokens = 0;
  /// Any of these is delivered and then ends the sequence.
  std::vector<token_id> end_tokens;
  /// Present: report each token's log probability, with this many likeliest alternatives.
  std::optional<std::uint32_t> top_logprobs;
  /// Report the same for each prompt token but the first.
  bool score_prompt = false;
  /// Lower runs first and is preempted last.
  std::int32_t priority = 0;
  /// Only sequences of equal scope share cached prefixes.
  std::string cache_scope;
  /// It changes the time that the sequence takes, and none of its tokens.
  std::optional<kv_source> source;
  /// It runs on provisioned capacity: it outranks all that do not, whatever their priority.
  bool is_guaranteed = false;
  /// Present: this is the work, and `prompt` is empty.
  std::optional<opaque_job> job;
  /// What the output must be, as a structural tag of XGrammar. Empty: anything.
  std::string grammar;
  /// The worker makes it from `grammar`. It is never sent.
  std::shared_ptr<token_guide> guide;
  /// What takes the place of an embedding for each picture token, as [tokens][hidden size] of bf16.
  std::string picture_rows;

  bool operator==(const sequence_request&) const = default;
};

struct token_logprob {
  token_id token = 0;
  float logprob = 0;

  bool operator==(const token_logprob&) const = default;
};

/// Log probabilities are the model's own, before any bias, penalty or temperature.
struct scored_token {
  token_id token = 0;
  std::optional<float> logprob;
  /// Likeliest first.
  std::vector<token_logprob> alternatives;

  bool operator==(const scored_token&) const = default;
};

enum class finish_reason : std::uint8_t {
  end_token,
  /// Reached `max_tokens`.
  length,
  /// Refused: the queue is full. Another replica, or a later try, may take it.
  overloaded,
  /// Refused: it can never run on this replica, say because it outgrows the KV pool.
  invalid,
  /// A job has been answered.
  done,
  /// A job has failed through no fault of its input. Another replica, or a later try, may do it.
  failed,
};

struct sequence_end {
  finish_reason reason = finish_reason::length;
  /// For a refusal, the value and the limit.
  std::string detail;

  bool operator==(const sequence_end&) const = default;
};

/// The whole or the next part of the answer to a job.
struct job_output {
  std::string payload;
  /// Tokens that an outside LLM has generated for this part.
  std::uint32_t tokens = 0;

  bool operator==(const job_output&) const = default;
};

/// What one step added to one sequence.
struct sequence_update {
  sequence_id id{};
  /// In the first update of a sequence that ran: prompt tokens that came from the cache.
  std::optional<std::uint32_t> cached_tokens;
  /// In that same update, with `score_prompt`: one entry for each prompt token but the first.
  std::vector<scored_token> prompt_scores;
  std::vector<scored_token> tokens;
  /// In the last update. A cancelled sequence gets none.
  std::optional<sequence_end> end;
  /// For a sequence with a source that is not refused: in an update of its own, before all others.
  std::optional<fetch_result> fetched;
  std::optional<job_output> output;

  bool operator==(const sequence_update&) const = default;
};

} // namespace troupe::engine
