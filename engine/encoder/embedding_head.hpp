#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "engine/encoder/encoder_config.hpp"

namespace troupe::engine {

/// Makes a row's embedding of what the transformer gives for it.
class embedding_head {
public:
  /// Reads the weights of its Dense modules. Throws `model_error`.
  explicit embedding_head(const embedding_recipe& recipe);

  /// `states` is [tokens][width], without padding and with at least one token. Throws `model_error`
  /// if a Dense module takes another width.
  [[nodiscard]] std::vector<float> embed(std::span<const float> states, std::size_t width) const;

private:
  std::vector<pooling> poolings_;
  std::vector<std::function<void(std::vector<float>&)>> steps_;
};

} // namespace troupe::engine
