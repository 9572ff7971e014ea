#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "engine/cpu/kernels/buffers.hpp"
#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/system/thread_pool.hpp"

namespace troupe::engine::cpu {

/// Rows that go through one matrix. A dense layer has one such run; experts have one each.
struct matrix_rows {
  const packed_matrix* weights = nullptr;
  index_range rows;
};

/// Deals kernels out to threads. Work is only ever divided by rows and by outputs, never along a
/// sum, so the division changes no result.
class compute {
public:
  compute(const kernel_set& chosen, std::size_t thread_count)
      : kernels(chosen), threads(thread_count), scratch_(threads.size()) {}

  const kernel_set kernels;
  thread_pool threads;

  /// Calls `body(row, scratch)` for each row, with `width` floats of scratch.
  template <class Body>
  void for_each_row(std::size_t rows, std::size_t width, const Body& body) {
    const std::size_t parts = divide_up(rows * width, row_task_floats);
    threads.for_each(parts, [&](std::size_t task, std::size_t thread) {
      const index_range part = even_part(rows, parts, task);
      const float_rows scratch = scratch_[thread].fit(1, width);
      for (std::size_t row = part.first; row < part.end(); ++row) {
        body(row, scratch);
      }
    });
  }

  /// Fills the first `rows` rows of `target` with the norm of `source_row(row)`.
  template <class Source>
  void normalize(const normalization& norm, std::size_t rows, const Source& source_row,
                 activations target) {
    for_each_row(rows, norm.width, [&](std::size_t row, float_rows scratch) {
      kernels.normalize(norm, source_row(row), scratch.data);
      kernels.encode(scratch, target, {row, 1}, {0, norm.width / group_size});
    });
  }

  /// The product after the next one is likely to be with `weights`.
  void expect(const packed_matrix& weights) { threads.expect({weights.data, weights.bytes()}); }

  /// Sets `output`, which has a row for each row of `input`.
  void multiply(std::span<const matrix_rows> runs, activations input, float_rows output);

  /// Adds to `output` instead.
  void multiply_add(std::span<const matrix_rows> runs, activations input, float_rows output);

  /// Calls `body(rows, slice, values)` with each slice of `columns` outputs while it is in the
  /// cache.
  template <class Body>
  void multiply_then(std::span<const matrix_rows> runs, activations input, std::size_t columns,
                     const Body& body) {
    const std::size_t panels = columns / panel_columns;
    for_each_piece(runs, panels,
                   [&](const matrix_rows& block, index_range slice, std::size_t thread) {
                     const float_rows values = scratch_[thread].fit(block.rows.count, columns);
                     kernels.multiply({*block.weights, slice, input, block.rows, values});
                     body(block.rows, slice.first / panels, values);
                   });
  }

private:
  /// Less than this is done sooner than another thread can be told about it.
  static constexpr std::size_t row_task_floats = 8192;

  /// Calls `body(block, panels, thread)` for every block of rows by every slice of `panels` panels.
  template <class Body>
  void for_each_piece(std::span<const matrix_rows> runs, std::size_t panels, const Body& body) {
    cut_into_blocks(runs);
    const std::size_t total = runs.front().weights->panels;
    const std::size_t slices = divide_up(total, panels);
    threads.for_each(blocks_.size() * slices, [&](std::size_t task, std::size_t thread) {
      const std::size_t first = task % slices * panels;
      body(blocks_[task / slices], index_range{first, std::min(panels, total - first)}, thread);
    });
  }

  void cut_into_blocks(std::span<const matrix_rows> runs);
  void multiply_into(std::span<const matrix_rows> runs, activations input, float_rows output,
                     bool accumulate);

  std::vector<row_buffer> scratch_;
  std::vector<matrix_rows> blocks_;
};

} // namespace troupe::engine::cpu
