#include "engine/cpu/weights/packing_plan.hpp"

#include <algorithm>

#include "engine/cpu/kernels/buffers.hpp"
#include "engine/cpu/kernels/packing.hpp"

namespace troupe::engine::cpu {

void packing_plan::add(packed_matrix& matrix, quantization format, matrix_recipe recipe) {
  matrix.format = format;
  for (const matrix_recipe::output_run& run : recipe.outputs) {
    const std::size_t end = run.outputs.target + run.outputs.source.count;
    matrix.panels = std::max(matrix.panels, divide_up(end, panel_columns));
  }
  for (const placement& run : recipe.inputs) {
    matrix.groups = std::max(matrix.groups, divide_up(run.target + run.source.count, group_size));
  }
  entries_.push_back({&matrix, entries_.size(), bytes_, std::move(recipe)});
  bytes_ += matrix.bytes();
}

digest packing_plan::read_row(const entry& source, const matrix_recipe::output_run& run,
                              std::size_t output, std::vector<float>& stored) {
  stored.resize(run.weights->columns);
  run.weights->read_row(run.outputs.source.first + output - run.outputs.target, stored);
  return digest_of(std::as_bytes(std::span(stored)), (source.number << 32U) | output);
}

digest packing_plan::digest_of_rows(std::size_t matrix, rank_id rank) const {
  const entry& source = entries_[matrix];
  const index_range own = even_part(source.matrix->panels * panel_columns, rank.count, rank.index);
  digest contents;
  std::vector<float> stored;
  for (const matrix_recipe::output_run& run : source.recipe.outputs) {
    const std::size_t end = std::min(run.outputs.target + run.outputs.source.count, own.end());
    for (std::size_t output = std::max(run.outputs.target, own.first); output < end; ++output) {
      contents += read_row(source, run, output, stored);
    }
  }
  return contents;
}

digest packing_plan::pack_panel(const entry& source, std::size_t panel, std::byte* target) {
  digest contents;
  std::vector<float> stored;
  std::vector<float> placed(source.matrix->groups * group_size);
  for (std::size_t column = 0; column < panel_columns; ++column) {
    const std::size_t output = (panel * panel_columns) + column;
    const auto run = std::ranges::find_if(source.recipe.outputs, [&](const auto& candidate) {
      const placement& place = candidate.outputs;
      return place.target <= output && output < place.target + place.source.count;
    });
    if (run == source.recipe.outputs.end()) {
      std::ranges::fill(placed, 0.0F);
    } else {
      contents += read_row(source, *run, output, stored);
      for (const placement& inputs : source.recipe.inputs) {
        std::copy_n(&stored[inputs.source.first], inputs.source.count, &placed[inputs.target]);
      }
    }
    pack_column(placed, source.matrix->format, column, target);
  }
  return contents;
}

digest packing_plan::fill(index_range bytes, std::byte* target) const {
  digest contents;
  aligned_buffer<std::byte> panel;
  for (std::size_t offset = bytes.first; offset < bytes.end();) {
    const entry& source =
        *std::prev(std::ranges::upper_bound(entries_, offset, {}, &entry::offset));
    const std::size_t panel_bytes = source.matrix->panel_bytes();
    const digest packed =
        pack_panel(source, (offset - source.offset) / panel_bytes, panel.fit(panel_bytes));
    const std::size_t skipped = (offset - source.offset) % panel_bytes;
    if (skipped == 0) {
      contents += packed;
    }
    const std::size_t taken = std::min(panel_bytes - skipped, bytes.end() - offset);
    target = std::copy_n(panel.data() + skipped, taken, target);
    offset += taken;
  }
  return contents;
}

void packing_plan::bind(const std::byte* start) const {
  for (const entry& source : entries_) {
    source.matrix->data = start + source.offset;
  }
}

} // namespace troupe::engine::cpu
