#include "engine/cpu/forward/compute.hpp"

namespace troupe::engine::cpu {

void compute::cut_into_blocks(std::span<const matrix_rows> runs) {
  blocks_.clear();
  for (const matrix_rows& run : runs) {
    const std::size_t parts = divide_up(run.rows.count, block_rows);
    for (std::size_t index = 0; index < parts; ++index) {
      const index_range part = even_part(run.rows.count, parts, index);
      blocks_.push_back({run.weights, {run.rows.first + part.first, part.count}});
    }
  }
}

void compute::multiply_into(std::span<const matrix_rows> runs, activations input, float_rows output,
                            bool accumulate) {
  constexpr std::size_t tasks_per_thread = 64;
  const std::size_t total = runs.front().weights->panels;
  const std::size_t share = divide_up(total, threads.size());
  const std::size_t least = runs.front().rows.count > 1 ? 1 : std::min(share, streamed_panels);
  const std::size_t panels = round_up(divide_up(share, tasks_per_thread), least);
  for_each_piece(runs, panels, [&](const matrix_rows& block, index_range slice, auto /*thread*/) {
    const float_rows corner{output[block.rows.first] + (slice.first * panel_columns),
                            output.stride};
    kernels.multiply({*block.weights, slice, input, block.rows, corner, accumulate});
  });
}

void compute::multiply(std::span<const matrix_rows> runs, activations input, float_rows output) {
  multiply_into(runs, input, output, false);
}

void compute::multiply_add(std::span<const matrix_rows> runs, activations input,
                           float_rows output) {
  multiply_into(runs, input, output, true);
}

} // namespace troupe::engine::cpu
