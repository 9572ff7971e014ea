#pragma once

#include <tuple>

#include "engine/types/replica.hpp"
#include "engine/types/sequence.hpp"
#include "engine/types/step_costs.hpp"
#include "transport/wire/codec.hpp"
#include "transport/wire/kv_schemas.hpp"

// How the engine's types look in a frame. A field that is not listed here does not travel.

namespace troupe::transport::wire {

template <>
struct schema<engine::quantization> {
  static constexpr auto last = engine::quantization::int8;
};

template <>
struct schema<engine::finish_reason> {
  static constexpr auto last = engine::finish_reason::failed;
};

template <>
struct schema<config::runtime_kind> {
  static constexpr auto last = config::last_runtime;
};

template <>
struct schema<config::outside_protocol> {
  static constexpr auto last = config::outside_protocol::open_inference;
};

template <>
struct schema<config::probe_settings> {
  using type = config::probe_settings;
  static constexpr std::tuple fields{
      field{"path", &type::path},
      field{"body", &type::body},
  };
};

template <>
struct schema<config::runtime_settings> {
  using type = config::runtime_settings;
  static constexpr std::tuple fields{
      field{"kind", &type::kind},
      field{"independent_rows", &type::independent_rows},
      field{"hang_timeout_seconds", &type::hang_timeout_seconds},
      field{"command", &type::command},
      field{"protocol", &type::protocol},
      field{"probe", &type::probe},
      field{"slots", &type::slots},
      field{"url", &type::url},
      field{"key_env", &type::key_env},
  };
};

template <>
struct schema<engine::model_source> {
  using type = engine::model_source;
  static constexpr std::tuple fields{
      field{"folder", &type::folder}, field{"adapter", &type::adapter},
      field{"file", &type::file},     field{"runtime", &type::runtime},
      field{"reason", &type::reason}, field{"python", &type::python},
  };
};

template <>
struct schema<engine::gpu_grant> {
  using type = engine::gpu_grant;
  static constexpr std::tuple fields{
      field{"number", &type::number},
      field{"uuid", &type::uuid},
      field{"name", &type::name},
      field{"memory_bytes", &type::memory_bytes},
  };
};

template <>
struct schema<engine::resource_grant> {
  using type = engine::resource_grant;
  static constexpr std::tuple fields{
      field{"threads", &type::threads},
      field{"memory_bytes", &type::memory_bytes},
      field{"gpus", &type::gpus},
  };
};

template <>
struct schema<engine::replica_spec> {
  using type = engine::replica_spec;
  static constexpr std::tuple fields{
      field{"source", &type::source},
      field{"quantize", &type::quantize},
      field{"max_context", &type::max_context},
      field{"grant", &type::grant},
      field{"kv_blocks", &type::kv_blocks},
      field{"site", &type::site},
      field{"runtime", &type::runtime},
      field{"endpoint", &type::endpoint},
      field{"model", &type::model},
      field{"is_cpu_only", &type::is_cpu_only},
      field{"ranks", &type::ranks},
      field{"own_rank", &type::own_rank},
  };
};

template <>
struct schema<engine::replica_facts> {
  using type = engine::replica_facts;
  static constexpr std::tuple fields{
      field{"numerics_id", &type::numerics_id},
      field{"vocabulary_size", &type::vocabulary_size},
      field{"max_context", &type::max_context},
      field{"kv_blocks", &type::kv_blocks},
      field{"kv_block_bytes", &type::kv_block_bytes},
      field{"weight_bytes", &type::weight_bytes},
      field{"threads", &type::threads},
      field{"weights_id", &type::weights_id},
      field{"step_tokens", &type::step_tokens},
      field{"runtime", &type::runtime},
      field{"slots", &type::slots},
      field{"counts_rows", &type::counts_rows},
      field{"picture_row_bytes", &type::picture_row_bytes},
  };
};

template <>
struct schema<engine::step_costs> {
  using type = engine::step_costs;
  static constexpr std::tuple fields{
      field{"step_seconds", &type::step_seconds},
      field{"token_seconds", &type::token_seconds},
      field{"readout_seconds", &type::readout_seconds},
      field{"attended_seconds", &type::attended_seconds},
      field{"context_seconds", &type::context_seconds},
      field{"step_tokens", &type::step_tokens},
  };
};

template <>
struct schema<engine::replica_load> {
  using type = engine::replica_load;
  static constexpr std::tuple fields{
      field{"running", &type::running},
      field{"waiting", &type::waiting},
      field{"kv_blocks_held", &type::kv_blocks_held},
      field{"kv_blocks_cached", &type::kv_blocks_cached},
      field{"steps", &type::steps},
      field{"preemptions", &type::preemptions},
      field{"kv_blocks_inbound", &type::kv_blocks_inbound},
      field{"kv_blocks_outbound", &type::kv_blocks_outbound},
      field{"transfers", &type::transfers},
      field{"prompt_tokens", &type::prompt_tokens},
      field{"nanoseconds_per_prompt_token", &type::nanoseconds_per_prompt_token},
  };
};

template <>
struct schema<engine::token_bias> {
  using type = engine::token_bias;
  static constexpr std::tuple fields{
      field{"token", &type::token},
      field{"bias", &type::bias},
  };
};

template <>
struct schema<engine::sampling_params> {
  using type = engine::sampling_params;
  static constexpr std::tuple fields{
      field{"logit_bias", &type::logit_bias},
      field{"repetition_penalty", &type::repetition_penalty},
      field{"presence_penalty", &type::presence_penalty},
      field{"frequency_penalty", &type::frequency_penalty},
      field{"temperature", &type::temperature},
      field{"top_k", &type::top_k},
      field{"top_p", &type::top_p},
      field{"min_p", &type::min_p},
      field{"seed", &type::seed},
      field{"choice", &type::choice},
  };
};

template <>
struct schema<engine::opaque_job> {
  using type = engine::opaque_job;
  static constexpr bool is_sparse = true;
  static constexpr std::tuple fields{
      field{"payload", &type::payload},
      field{"size", &type::size},
      field{"affinity", &type::affinity},
  };
};

template <>
struct schema<engine::sequence_request> {
  using type = engine::sequence_request;
  static constexpr bool is_sparse = true;
  static constexpr std::tuple fields{
      field{"prompt", &type::prompt},
      field{"generated", &type::generated},
      field{"sampling", &type::sampling},
      field{"max_tokens", &type::max_tokens},
      field{"end_tokens", &type::end_tokens},
      field{"top_logprobs", &type::top_logprobs},
      field{"score_prompt", &type::score_prompt},
      field{"priority", &type::priority},
      field{"cache_scope", &type::cache_scope},
      field{"source", &type::source},
      field{"is_guaranteed", &type::is_guaranteed},
      field{"job", &type::job},
      field{"grammar", &type::grammar},
      field{"picture_rows", &type::picture_rows},
  };
};

template <>
struct schema<engine::token_logprob> {
  using type = engine::token_logprob;
  static constexpr std::tuple fields{
      field{"token", &type::token},
      field{"logprob", &type::logprob},
  };
};

template <>
struct schema<engine::scored_token> {
  using type = engine::scored_token;
  static constexpr bool is_sparse = true;
  static constexpr std::tuple fields{
      field{"token", &type::token},
      field{"logprob", &type::logprob},
      field{"alternatives", &type::alternatives},
  };
};

template <>
struct schema<engine::sequence_end> {
  using type = engine::sequence_end;
  static constexpr bool is_sparse = true;
  static constexpr std::tuple fields{
      field{"reason", &type::reason},
      field{"detail", &type::detail},
  };
};

template <>
struct schema<engine::job_output> {
  using type = engine::job_output;
  static constexpr bool is_sparse = true;
  static constexpr std::tuple fields{
      field{"payload", &type::payload},
      field{"tokens", &type::tokens},
  };
};

template <>
struct schema<engine::sequence_update> {
  using type = engine::sequence_update;
  static constexpr bool is_sparse = true;
  static constexpr std::tuple fields{
      field{"id", &type::id},
      field{"cached_tokens", &type::cached_tokens},
      field{"prompt_scores", &type::prompt_scores},
      field{"tokens", &type::tokens},
      field{"end", &type::end},
      field{"fetched", &type::fetched},
      field{"output", &type::output},
  };
};

} // namespace troupe::transport::wire
