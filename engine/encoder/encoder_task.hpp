#pragma once

#include <cstdint>

namespace troupe::engine {

/// What an encoder does, and so which outputs its predictions have, in the layout `arrays`.
enum class encoder_task : std::uint8_t {
  /// `embedding`: float32 [rows, dimensions].
  embed,
  /// A head with one output, as rerankers have. `score`: float32 [rows].
  score,
  /// `label`: text [rows], the best one. `score`: float32 [rows], its score. `scores`: float32
  /// [rows, labels].
  classify,
};

} // namespace troupe::engine
