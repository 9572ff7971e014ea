#pragma once

#include "engine/model/checkpoint.hpp"

namespace troupe::engine {

/// Weights that are made up as they are read, the same each time, and exact in bf16. They keep
/// activations near 1 at any size. As in the families, layer norms come with biases, and experts
/// with norms over the heads.
checkpoint random_checkpoint(architecture shape);

} // namespace troupe::engine
