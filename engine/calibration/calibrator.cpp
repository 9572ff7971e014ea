#include "engine/calibration/calibrator.hpp"

#include <algorithm>
#include <utility>

#include "engine/batching/block_pool.hpp"
#include "engine/device/step_clock.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine {

calibrator::calibrator(executor& device, calibration_site site)
    : device_(device),
      blocks_(device.scratch_blocks()),
      room_{device.step_tokens(), device.facts().max_context,
            static_cast<std::uint32_t>(blocks_.size())},
      file_(std::move(site), device.facts(), room_),
      tracker_(room_) {
  if (const std::optional<step_costs> stored = file_.read()) {
    tracker_.start_from(*stored);
  } else {
    plan_.emplace(room_);
  }
}

void calibrator::run_benchmark(const interruption& should_stop) {
  bool goes_on = std::ranges::all_of(blocks_, [&](block_id block) {
    device_.populate(block);
    return !should_stop(0);
  });
  while (goes_on && plan_) {
    const std::optional<double> seconds = time_step(plan_->next(), should_stop);
    goes_on = seconds && !should_stop(0);
    if (const auto costs = seconds ? plan_->record(*seconds) : std::nullopt) {
      plan_.reset();
      tracker_.start_from(*costs);
      file_.write(*costs);
    }
  }
  device_.discard(blocks_);
}

std::optional<double> calibrator::time_step(const step_shape& shape,
                                            const interruption& should_stop) {
  const std::size_t length = shape.cached + shape.tokens;
  const std::vector<token_id> history(length);
  // Unlike tokens, since a mixture of experts reads more weights for those.
  std::vector<token_id> tokens(std::size_t{shape.sequences} * shape.tokens);
  for (std::size_t row = 0; row < tokens.size(); ++row) {
    constexpr std::size_t stride = 7919;
    tokens[row] = static_cast<token_id>(row * stride % device_.facts().vocabulary_size);
  }
  const std::size_t blocks_each = blocks_for(length);
  invariant(shape.sequences * blocks_each <= blocks_.size(), "a benchmark stays within its room");
  const sampling_params sampling;
  step_batch batch;
  for (std::uint32_t sequence = 0; sequence < shape.sequences; ++sequence) {
    const std::uint32_t first_row = sequence * shape.tokens;
    batch.segments.push_back({shape.cached, std::span(tokens).subspan(first_row, shape.tokens),
                              std::span(blocks_).subspan(sequence * blocks_each, blocks_each)});
    batch.readouts.push_back({first_row + shape.tokens - 1, &sampling, history, 1});
  }
  const step_clock clock;
  if (!device_.try_run(batch, should_stop)) {
    return std::nullopt;
  }
  return clock.own_seconds(device_.facts().threads);
}

} // namespace troupe::engine
