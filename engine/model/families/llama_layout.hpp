#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/model/checkpoint.hpp"
#include "engine/model/files/settings.hpp"

namespace troupe::engine {

/// What a family's config class in transformers assumes for the fields that a file leaves out.
struct llama_defaults {
  std::uint32_t vocabulary_size = 0;
  std::uint32_t max_context = 0;
  std::uint32_t hidden_size = 4096;
  std::uint32_t feed_forward_size = 0;
  std::uint32_t layers = 32;
  /// Absent: as many as query heads.
  std::optional<std::uint32_t> kv_heads;
  /// Absent: the hidden size over the heads.
  std::optional<std::uint32_t> head_size;
};

/// The tensors that only some of the families with Llama's layout have.
struct llama_extras {
  bool query_key_value_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;
  bool query_key_norms = false;
};

/// Where the LLM lies in files that may hold more.
struct llama_place {
  std::string body = "model";
  /// The names of the tensors that are not its own start with one of these.
  std::vector<std::string> other_parts;
  /// Whatever its own config says.
  bool is_tied = false;
};

/// A shape whose layers are all dense and see the whole context.
architecture read_llama_shape(const settings& config, const llama_defaults& defaults);

checkpoint read_llama_weights(const settings& config, const model_source& source,
                              architecture shape, llama_extras extras,
                              const llama_place& place = {});

checkpoint open_llama_within(const settings& config, const model_source& source,
                             const llama_place& place);

} // namespace troupe::engine
