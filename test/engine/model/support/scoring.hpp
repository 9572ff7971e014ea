#pragma once

#include "engine/device/executor.hpp"
#include "test/engine/model/support/fixture.hpp"

namespace troupe::test {

/// On the difference from transformers in float32, in nats of log probability.
inline constexpr deviation bf16_bounds{.worst = 0.2, .root_mean_square = 0.03};
inline constexpr deviation int8_bounds{.worst = 0.6, .root_mean_square = 0.12};

/// Scores each passage of the fixture on the device.
deviation measure(engine::executor& device, const fixture& reference);

void check_within(const deviation& found, const deviation& bounds);

} // namespace troupe::test
