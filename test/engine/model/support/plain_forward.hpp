#pragma once

#include <vector>

#include "engine/model/checkpoint.hpp"
#include "test/engine/model/support/fixture.hpp"

namespace troupe::test {

/// All rows, one after the other.
std::vector<float> values_of(const engine::weight_tensor& matrix);

/// The forward pass that a `checkpoint` describes, in plain floats. With no bf16 rounding in the
/// way, it tells a misread model from a fault in a kernel.
passage_scores score_plainly(const engine::checkpoint& model,
                             const std::vector<engine::token_id>& tokens);

} // namespace troupe::test
