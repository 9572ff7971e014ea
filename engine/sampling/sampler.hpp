#pragma once

#include <span>

#include "engine/device/step_batch.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// Turns one row of logits into a token. It holds only scratch memory, so keep one for each thread.
class sampler {
public:
  /// `logits` has one entry for each token of the vocabulary, and may be overwritten.
  scored_token read(std::span<float> logits, const readout& request);
};

} // namespace troupe::engine
