#include <cmath>
#include <numbers>
#include <numeric>

#include "engine/cuda/kernels/rowwise.hpp"
#include "test/gpu/checks/checks.hpp"

namespace troupe::test {
namespace {

/// The last has more quads than a block has threads.
constexpr int row_sizes[] = {1, 50, 64, 577, 4100};

void check_norm(const cuda::gpu& device, engine::norm_kind kind, int size) {
  workbench bench(device, size);
  const int width = cuda::width_of(size);
  const std::vector sources{3, 0, 2};
  const std::vector residual = bench.noise(4, size, width);
  const std::vector update = bench.noise(4, size, width);
  const std::vector vectors = bench.noise(3, size, width);
  const float* on_gpu = bench.put(vectors);
  const cuda::norm_work work{.residual = bench.put(residual),
                             .update = bench.put(update),
                             .update_bias = on_gpu,
                             .sources = bench.put(sources),
                             .kind = kind,
                             .epsilon = 0.01F,
                             .size = size,
                             .scale = on_gpu + width,
                             .bias = on_gpu + (2 * width),
                             .output = bench.room<bf16>(3 * width)};
  cuda::add_and_normalize(work, 3, device.stream());
  const std::vector sums = bench.get(work.residual, residual.size());
  const std::vector output = bench.get_floats(work.output, 3 * width);

  expect(std::equal(&sums[width], &sums[2 * width], &residual[width]), "other rows are left alone");
  for (int row = 0; row < 3; ++row) {
    std::vector<double> values(size);
    for (int column = 0; column < size; ++column) {
      const int place = (sources[row] * width) + column;
      values[column] = residual[place] + update[place] + vectors[column];
      expect_near(sums[place], values[column], float_tolerance, "a residual");
    }
    const double mean =
        kind == engine::norm_kind::layer ? std::reduce(values.begin(), values.end()) / size : 0;
    double variance = 0;
    for (const double value : values) {
      variance += (value - mean) * (value - mean) / size;
    }
    for (int column = 0; column < width; ++column) {
      const double normal =
          column < size ? (values[column] - mean) / std::sqrt(variance + 0.01) : 0;
      expect_near(output[(row * width) + column],
                  (normal * vectors[width + column]) + vectors[(2 * width) + column],
                  bf16_tolerance, "a normalized value");
    }
  }
}

void check_activation(const cuda::gpu& device, engine::feed_forward_kind kind, int width) {
  workbench bench(device, width);
  const bool is_gated = kind == engine::feed_forward_kind::gated_silu;
  const int inputs = is_gated ? 2 * width : width;
  std::vector input = bench.noise(3, inputs);
  input[0] = -200;
  input[1] = 200;
  const std::vector bias = bench.noise(1, inputs);
  bf16* output = bench.room<bf16>(3 * width);
  cuda::activate({kind, bench.put(input), bench.put(bias), width, output}, 3, device.stream());
  const std::vector found = bench.get_floats(output, 3 * width);
  for (int index = 0; index < 3 * width; ++index) {
    const auto biased = [&](int offset) -> double {
      const int column = (index % width) + offset;
      return input[(index / width * inputs) + column] + bias[column];
    };
    const double x = biased(0);
    const double inner = std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x));
    expect_near(found[index],
                is_gated ? x / (1 + std::exp(-x)) * biased(width) : x / 2 * (1 + std::tanh(inner)),
                bf16_tolerance, "an activation");
  }
}

} // namespace

void check_embedding(const cuda::gpu& device) {
  for (const int size : row_sizes) {
    workbench bench(device, size);
    const int width = cuda::width_of(size);
    const std::vector<cuda::step_row> rows{{4, 0}, {0, 8}, {4, 5}};
    const std::vector tokens = bench.noise(5, size, width);
    const std::vector positions = bench.noise(9, size, width);
    // Far positions make angles this large.
    const std::vector<float> frequencies{30'000, 1, 1e-4};
    const cuda::embed_work work{.rows = bench.put(rows),
                                .tokens = bench.put_bf16(tokens),
                                .positions = bench.put_bf16(positions),
                                .width = width,
                                .inverse_frequencies = bench.put(frequencies),
                                .pairs = 3,
                                .magnitude = 1.5,
                                .residual = bench.room<float>(3 * width),
                                .turns = bench.room<float2>(9)};
    cuda::embed(work, 3, device.stream());
    const std::vector residual = bench.get(work.residual, 3 * width);
    for (int index = 0; index < 3 * width; ++index) {
      const cuda::step_row& row = rows[index / width];
      const float expected = tokens[(row.token * width) + (index % width)] +
                             positions[(row.position * width) + (index % width)];
      expect_near(residual[index], expected, 0, "an embedding");
    }
    const std::vector turns = bench.get(work.turns, 9);
    for (int index = 0; index < 9; ++index) {
      const int position = rows[index / 3].position;
      const double angle = static_cast<float>(position) * frequencies[index % 3];
      expect_near(turns[index].x, 1.5 * std::cos(angle), float_tolerance, "a cosine");
      expect_near(turns[index].y, 1.5 * std::sin(angle), float_tolerance, "a sine");
    }
  }
}

void check_norms(const cuda::gpu& device) {
  for (const int size : row_sizes) {
    check_norm(device, engine::norm_kind::rms, size);
    check_norm(device, engine::norm_kind::layer, size);
  }
}

void check_activations(const cuda::gpu& device) {
  for (const int size : row_sizes) {
    check_activation(device, engine::feed_forward_kind::gated_silu, cuda::width_of(size));
    check_activation(device, engine::feed_forward_kind::gelu, cuda::width_of(size));
  }
}

} // namespace troupe::test
