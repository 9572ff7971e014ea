#include <cmath>

#include "engine/cuda/kernels/heads.hpp"
#include "test/gpu/checks/checks.hpp"

namespace troupe::test {
namespace {

constexpr double head_epsilon = 0.01;

void normalize_and_rotate(std::span<double> head, const float* scale, const float* turns) {
  double squares = 0;
  for (const double value : head) {
    squares += value * value;
  }
  const double gain = 1 / std::sqrt((squares / head.size()) + head_epsilon);
  for (std::size_t index = 0; index < head.size(); ++index) {
    head[index] *= gain * scale[index];
  }
  const std::size_t half = head.size() / 2;
  for (std::size_t pair = 0; turns != nullptr && pair < half; ++pair) {
    const double cosine = turns[2 * pair];
    const double sine = turns[(2 * pair) + 1];
    std::tie(head[pair], head[pair + half]) =
        std::pair((head[pair] * cosine) - (head[pair + half] * sine),
                  (head[pair + half] * cosine) + (head[pair] * sine));
  }
}

void check_head_size(const cuda::gpu& device, int size) {
  workbench bench(device, size);
  const cuda::head_counts shape{.heads = 5, .kv_heads = 2, .size = size};
  const int heads = shape.heads + (2 * shape.kv_heads);
  const int projected_width = cuda::width_of(heads * size);
  const std::size_t block_elements = 2 * shape.kv_heads * cuda::page_keys * shape.width();
  const std::vector<cuda::step_row> rows{
      {0, 63, engine::block_id{2}, false}, {0, 64, engine::block_id{1}, false}, {}};
  const std::vector projected = bench.noise(3, projected_width);
  const std::vector bias = bench.noise(1, projected_width);
  const std::vector scales = bench.noise(2, size);
  const std::vector turns = bench.noise(3, size);
  const bool rotates = size % 2 == 0;
  const cuda::heads_work work{
      .rows = bench.put(rows),
      .shape = shape,
      .projected = bench.put(projected),
      .projected_width = projected_width,
      .bias = bench.put(bias),
      .query_scale = bench.put(scales),
      .key_scale = bench.put(scales) + size,
      .epsilon = head_epsilon,
      .turns = rotates ? reinterpret_cast<const float2*>(bench.put(turns)) : nullptr,
      .queries = bench.room<bf16>(3 * shape.heads * shape.width()),
      .pages = {bench.room<bf16>(3 * block_elements), block_elements, shape.width()}};
  cuda::finish_heads(work, 3, device.stream());
  const std::vector queries = bench.get_floats(work.queries, 2 * shape.heads * shape.width());
  const std::vector pool = bench.get_floats(work.pages.first, 3 * block_elements);

  expect(std::ranges::count_if(pool, [](float value) { return !std::isnan(value); }) ==
             2 * 2 * shape.kv_heads * shape.width(),
         "only the slots of real rows are written");
  for (int index = 0; index < 2 * heads; ++index) {
    const int row = index / heads;
    const int head = index % heads;
    const int is_value = head >= shape.heads + shape.kv_heads ? 1 : 0;
    std::vector<double> expected(shape.width());
    for (int column = head * size; column < (head + 1) * size; ++column) {
      expected[column % size] = projected[(row * projected_width) + column] + bias[column];
    }
    if (is_value == 0) {
      normalize_and_rotate(std::span(expected).first(size), &scales[head < shape.heads ? 0 : size],
                           rotates ? &turns[row * size] : nullptr);
    }
    const int page = (static_cast<int>(rows[row].block) * shape.kv_heads) +
                     ((head - shape.heads) % shape.kv_heads);
    const int slot = (((2 * page) + is_value) * cuda::page_keys) + (rows[row].position % 64);
    const float* found = head < shape.heads ? &queries[((row * shape.heads) + head) * shape.width()]
                                            : &pool[slot * shape.width()];
    for (int dimension = 0; dimension < shape.width(); ++dimension) {
      expect_near(found[dimension], expected[dimension], bf16_tolerance, "a head's value");
    }
  }
}

} // namespace

void check_heads(const cuda::gpu& device) {
  for (const int size : {2, 13, 24, 64, 80, 127, 128}) {
    check_head_size(device, size);
  }
}

} // namespace troupe::test
