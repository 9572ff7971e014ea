#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/encoder/activation.hpp"
#include "engine/encoder/encoder_task.hpp"
#include "engine/types/ids.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {

/// How the vectors of a row's tokens become one.
enum class pooling : std::uint8_t { first, last, max, mean, mean_by_root, weighted_mean };

/// activation(weight x + bias).
struct dense_step {
  /// Holds its `model.safetensors`.
  std::filesystem::path folder;
  std::uint32_t inputs = 0;
  std::uint32_t outputs = 0;
  bool has_bias = true;
  engine::activation activation = activation::tanh;
};

/// Scales a vector to unit length.
struct normalize_step {};

/// The modules that follow an embedder's transformer.
struct embedding_recipe {
  /// Their results are joined in this order.
  std::vector<pooling> poolings;
  std::vector<std::variant<dense_step, normalize_step>> steps;
  /// The result keeps only this many numbers.
  std::optional<std::uint32_t> kept_dimensions;
  /// The model has no `modules.json`, so this is only what most embedders do.
  bool is_assumed = false;
};

/// What the files of a Hugging Face encoder say of it, beside its tokenizer and its graph.
struct encoder_config {
  encoder_task task = encoder_task::embed;
  /// For `embed`.
  embedding_recipe embedding;
  /// For the other tasks: one for each logit, and what makes scores of the logits.
  std::vector<std::string> labels;
  engine::activation activation = activation::identity;

  /// Of one row, special tokens included.
  std::uint32_t max_tokens = 0;
  std::uint32_t vocabulary_size = 0;
  token_id padding = 0;
  /// Goes before each text, or before the first of a pair.
  std::string prompt;
  bool lowers_case = false;
  /// A text that is too long loses its start, and not its end.
  bool cuts_start = false;

  /// Those that this was read from, and the weights of its Dense modules.
  std::vector<std::filesystem::path> files;
};

/// Throws `model_error`, which names whatever task, module or setting is not handled.
encoder_config read_encoder_config(const model_source& source,
                                   std::optional<std::uint32_t> max_context);

} // namespace troupe::engine
