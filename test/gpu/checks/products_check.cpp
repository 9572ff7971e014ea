#include <cmath>
#include <numeric>

#include "engine/cuda/kernels/experts.hpp"
#include "engine/cuda/weights/weight_upload.hpp"
#include "test/gpu/checks/checks.hpp"

namespace troupe::test {
namespace {

/// Matrices that either format holds exactly: small integers, times a power of two for each group.
struct exact_matrices {
  exact_matrices(const cuda::gpu& device, workbench& bench, cuda::weight_encoding encoding,
                 int count, int outputs, int inputs)
      : weights(static_cast<std::size_t>(count) * outputs * inputs),
        on_gpu{bench.room<bf16>(weights.size()), nullptr, outputs, inputs} {
    for (std::size_t first = 0; first < weights.size(); first += cuda::group_size) {
      const float scale = std::ldexp(1.0F, -8 - bench.below(4));
      std::generate_n(&weights[first], cuda::group_size,
                      [&] { return scale * static_cast<float>(bench.below(255) - 127); });
      weights[first + bench.below(cuda::group_size)] = -127 * scale;
    }
    if (encoding == cuda::weight_encoding::int8) {
      on_gpu.scales = bench.room<float>(weights.size() / cuda::group_size);
    }
    const auto read = [&](int index, std::span<float> row) {
      std::copy_n(cuda::row_of(weights.data(), index, inputs), inputs, row.begin());
    };
    const cuda::weight_upload upload{encoding, count * outputs, inputs,
                                     read,     on_gpu.values,   on_gpu.scales};
    cuda::upload_weights(device, {&upload, 1}, 1);
  }

  [[nodiscard]] double product(int expert, int output, const float* input) const {
    const float* row =
        cuda::row_of(weights.data(), (expert * on_gpu.outputs) + output, on_gpu.inputs);
    return std::inner_product(row, row + on_gpu.inputs, input, 0.0);
  }

  std::vector<float> weights;
  cuda::device_matrix on_gpu;
};

void check_dense(const cuda::gpu& device, cuda::weight_encoding encoding, int inputs, int rows) {
  constexpr int outputs = 128;
  workbench bench(device, inputs + rows);
  const exact_matrices matrix(device, bench, encoding, 1, outputs, inputs);
  const std::vector input = bench.noise(rows, inputs);
  const bf16* input_on_gpu = bench.put_bf16(input);
  const auto compare = [&](std::string_view what, const auto& multiply) {
    auto* output = bench.room<float>(rows * outputs);
    multiply(output);
    const std::vector found = bench.get(output, rows * outputs);
    for (int index = 0; index < rows * outputs; ++index) {
      expect_near(found[index],
                  matrix.product(0, index % outputs, &input[index / outputs * inputs]),
                  float_tolerance, what);
    }
  };
  for (const int tile_rows : {cuda::narrow_tile_rows, cuda::wide_tile_rows}) {
    compare("a product in tiles", [&](float* output) {
      cuda::multiply_tiles({matrix.on_gpu, input_on_gpu, output, rows, tile_rows},
                           cuda::divide_up(rows, tile_rows), device.stream());
    });
  }
  cuda::device_matrix plain = matrix.on_gpu;
  if (plain.scales != nullptr) {
    plain = {bench.room<bf16>(outputs * inputs), nullptr, outputs, inputs};
    cuda::widen(matrix.on_gpu, static_cast<bf16*>(plain.values), device.stream());
  }
  compare("a product of cuBLAS",
          [&](float* output) { device.multiply(plain, input_on_gpu, rows, output); });
}

/// The likeliest first, and the lower of two equals.
std::vector<cuda::expert_visit> plain_visits(const engine::expert_routing& routing,
                                             const float* logits) {
  std::vector<cuda::expert_visit> visits;
  for (int expert = 0; std::cmp_less(expert, routing.experts); ++expert) {
    visits.push_back({expert, std::exp(logits[expert])});
  }
  std::ranges::stable_sort(visits, std::greater{}, &cuda::expert_visit::weight);
  float total = 0;
  for (std::size_t index = 0; index < (routing.normalize ? routing.active : visits.size());
       ++index) {
    total += visits[index].weight;
  }
  visits.resize(routing.active);
  for (cuda::expert_visit& visit : visits) {
    visit.weight /= total;
  }
  return visits;
}

void check_mixture(const cuda::gpu& device, cuda::weight_encoding encoding,
                   const engine::expert_routing& routing, int rows, int tile_rows) {
  constexpr int width = 64;
  workbench bench(device, rows);
  const auto experts = static_cast<int>(routing.experts);
  const auto active = static_cast<int>(routing.active);
  const int visits = rows * active;
  const int tiles = cuda::most_visit_tiles(visits, experts, tile_rows);
  const exact_matrices matrices(device, bench, encoding, experts, width, width);
  const std::vector input = bench.noise(rows, width);
  std::vector logits = bench.noise(rows, experts, cuda::width_of(experts));
  std::fill_n(logits.begin(), experts, -1.0F);
  std::vector step_rows(rows, cuda::step_row{.is_padding = false});
  step_rows.back().is_padding = rows > 2;
  const cuda::routing_work work{routing,
                                rows,
                                bench.put(logits),
                                tile_rows,
                                bench.room<cuda::expert_visit>(visits),
                                bench.room<int>(visits),
                                bench.room<cuda::visit_tile>(tiles),
                                bench.put(step_rows)};
  auto* answers = bench.room<float>(visits * width);
  auto* output = bench.room<float>(rows * width);
  cuda::route(work, device.stream());
  cuda::multiply_tiles({matrices.on_gpu, bench.put_bf16(input), answers, visits, tile_rows,
                        work.tiles, work.sorted_visits, active},
                       tiles, device.stream());
  cuda::blend({work.visits, active, answers, width, output}, rows, device.stream());

  const std::vector found = bench.get(output, rows * width);
  for (int row = 0; row < rows; ++row) {
    const int chooser = step_rows[row].is_padding ? 0 : row;
    const std::vector chosen = plain_visits(routing, &logits[chooser * cuda::width_of(experts)]);
    for (int column = 0; column < width; ++column) {
      double expected = 0;
      for (const auto [expert, weight] : chosen) {
        expected += weight * matrices.product(expert, column, &input[row * width]);
      }
      expect_near(found[(row * width) + column], expected, float_tolerance, "a blend of experts");
    }
  }
}

constexpr cuda::weight_encoding matrix_encodings[] = {cuda::weight_encoding::bf16,
                                                      cuda::weight_encoding::int8};

} // namespace

void check_products(const cuda::gpu& device) {
  for (const cuda::weight_encoding encoding : matrix_encodings) {
    check_dense(device, encoding, 64, 1);
    check_dense(device, encoding, 576, 7);
    check_dense(device, encoding, 192, 33);
    check_dense(device, encoding, 2624, 9);
  }
}

void check_experts(const cuda::gpu& device) {
  for (const cuda::weight_encoding encoding : matrix_encodings) {
    check_mixture(device, encoding, {128, 8, true}, 2, cuda::narrow_tile_rows);
    check_mixture(device, encoding, {5, 3, false}, 21, cuda::narrow_tile_rows);
    check_mixture(device, encoding, {3, 2, true}, 70, cuda::wide_tile_rows);
    check_mixture(device, encoding, {33, 32, false}, 2, cuda::wide_tile_rows);
  }
}

} // namespace troupe::test
