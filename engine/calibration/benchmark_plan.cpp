#include "engine/calibration/benchmark_plan.hpp"

#include <algorithm>

#include "engine/batching/step_size.hpp"
#include "engine/calibration/cost_fit.hpp"

namespace troupe::engine {

step_size step_shape::size() const {
  step_size size{.readouts = sequences};
  for (std::uint32_t sequence = 0; sequence < sequences; ++sequence) {
    add_run(size, cached, tokens);
  }
  return size;
}

std::vector<step_shape> benchmark_shapes(const benchmark_room& room) {
  const std::uint32_t step = room.step_tokens;
  const std::uint32_t all = room.blocks * block_tokens;
  std::vector<step_shape> shapes{
      {1, 1, 32},       {1, 1, 512},      {1, 1, all},         {4, 1, all},
      {8, 1, 32},       {8, 1, all},      {24, 1, 32},         {56, 1, 32},
      {1, step / 8, 0}, {1, step / 3, 0}, {1, step / 6, 1024}, {1, step / 12, all},
  };
  for (step_shape& shape : shapes) {
    shape.sequences = std::min({shape.sequences, room.blocks, step});
    const std::uint32_t length =
        std::min(room.max_context, room.blocks / shape.sequences * block_tokens);
    shape.tokens = std::clamp(shape.tokens, 1U, length);
    shape.cached = std::min(shape.cached, length - shape.tokens);
  }
  return shapes;
}

benchmark_plan::benchmark_plan(const benchmark_room& room)
    : step_tokens_(room.step_tokens), shapes_(benchmark_shapes(room)), times_(shapes_.size()) {}

std::optional<step_costs> benchmark_plan::record(double seconds) {
  constexpr std::size_t most_rounds = 5;
  constexpr double seconds_to_last_round = 3;
  times_[steps_++ % shapes_.size()].push_back(seconds);
  seconds_ += seconds;
  const bool has_had_enough =
      seconds_ >= seconds_to_last_round || steps_ == most_rounds * shapes_.size();
  if (steps_ % shapes_.size() != 0 || !has_had_enough) {
    return std::nullopt;
  }
  cost_fit fit;
  for (std::size_t shape = 0; shape < shapes_.size(); ++shape) {
    std::vector<double>& times = times_[shape];
    std::ranges::sort(times);
    fit.add(terms_of(shapes_[shape].size()), times[(times.size() - 1) / 2]);
  }
  return fit.solve(step_tokens_);
}

} // namespace troupe::engine
