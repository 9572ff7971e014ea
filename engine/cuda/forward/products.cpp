#include "engine/cuda/forward/products.hpp"

#include <algorithm>

namespace troupe::engine::cuda {
namespace {

/// Beyond about this, the arithmetic of our own kernel takes longer than widening for cuBLAS.
constexpr int most_int8_rows = 3 * wide_tile_rows;

std::size_t most_widened(const device_model& model) {
  std::size_t most = 0;
  for (std::size_t index = 0; index < model.layers.size(); ++index) {
    const device_layer& layer = model.layers[index];
    const auto count = [&](const device_linear& each) {
      most = std::max(most, static_cast<std::size_t>(each.matrix.outputs) * each.matrix.inputs);
    };
    count(layer.projection);
    count(layer.attention_output);
    if (!model.shape.layers[index].routing) {
      count(layer.expand);
    }
  }
  return model.format == quantization::int8 ? most : 0;
}

} // namespace

products::products(const device_model& model, allocations& memory)
    : widened_(memory.on_device<bf16>(most_widened(model))) {}

void products::multiply(const gpu& device, const device_matrix& weights, const bf16* input,
                        int rows, float* output) const {
  if (weights.scales == nullptr) {
    device.multiply(weights, input, rows, output);
  } else if (rows > most_int8_rows) {
    widen(weights, widened_, device.stream());
    device.multiply({widened_, nullptr, weights.outputs, weights.inputs}, input, rows, output);
  } else {
    const int tile_rows = rows <= narrow_tile_rows ? narrow_tile_rows : wide_tile_rows;
    multiply_tiles({weights, input, output, rows, tile_rows}, divide_up(rows, tile_rows),
                   device.stream());
  }
}

} // namespace troupe::engine::cuda
