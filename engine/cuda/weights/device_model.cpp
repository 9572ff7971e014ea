#include "engine/cuda/weights/device_model.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "engine/cuda/kernels/experts.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine::cuda {
namespace {

int width_for(std::uint32_t size) {
  return width_of(static_cast<int>(size));
}

void require_at_most(std::uint32_t count, int limit, const std::string& what) {
  if (count > static_cast<std::uint32_t>(limit)) {
    throw model_error("the model has " + std::to_string(count) + " " + what +
                      ", and the CUDA engine takes at most " + std::to_string(limit) +
                      "; use the CPU, or the runtime vllm");
  }
}

/// Outputs of a fused matrix: all rows of one tensor, from `first` on.
struct fused_part {
  const linear_weights* weights;
  int first;
};

class arranger {
public:
  arranger(const checkpoint& source, quantization format, allocations& memory,
           std::vector<weight_upload>& uploads)
      : source_(source),
        shape_(source.shape),
        format_(format),
        memory_(memory),
        uploads_(uploads) {}

  device_model run() {
    require_at_most(shape_.head_size, most_head_size, "dimensions in a head");
    device_model model{
        .shape = shape_, .format = format_, .token_embedding = table(source_.token_embedding)};
    if (source_.position_embedding) {
      model.position_embedding = table(*source_.position_embedding);
    }
    if (shape_.rotary) {
      const std::vector<float>& frequencies = shape_.rotary->inverse_frequencies;
      model.inverse_frequencies = vector(static_cast<int>(frequencies.size()), [&](auto, auto row) {
        std::ranges::copy(frequencies, row.begin());
      });
    }
    for (std::size_t index = 0; index < source_.layers.size(); ++index) {
      model.layers.push_back(layer(source_.layers[index], shape_.layers[index]));
    }
    model.final_norm = norm(source_.final_norm);
    model.output = source_.output ? table(*source_.output) : model.token_embedding;
    return model;
  }

private:
  device_layer layer(const layer_weights& weights, const layer_shape& shape) {
    const auto first_key = static_cast<int>(weights.query.weight.rows);
    const auto first_value = first_key + static_cast<int>(weights.key.weight.rows);
    device_layer placed{
        .attention_norm = norm(weights.attention_norm),
        .projection =
            linear({{&weights.query, 0}, {&weights.key, first_key}, {&weights.value, first_value}},
                   width_for(first_value + weights.value.weight.rows)),
        .query_scale = weights.query_norm ? norm(*weights.query_norm).scale : nullptr,
        .key_scale = weights.key_norm ? norm(*weights.key_norm).scale : nullptr,
        .attention_output = from_heads(weights.attention_output),
        .feed_forward_norm = norm(weights.feed_forward_norm)};
    if (shape.routing) {
      require_at_most(shape.routing->experts, most_experts, "experts in a layer");
      require_at_most(shape.routing->active, most_active_experts, "experts for each token");
      placed.router = table(weights.router.value().weight);
    }

    const int inner = width_for(shape.feed_forward_size);
    const int expanded = shape_.feed_forward == feed_forward_kind::gated_silu ? 2 * inner : inner;
    const int hidden = width_for(shape_.hidden_size);
    std::vector<fused_part> expanding;
    std::vector<fused_part> contracting;
    int experts = 0;
    for (const feed_forward_weights& block : weights.feed_forward) {
      invariant(!shape.routing || !block.up.bias, "no family has experts with biases");
      if (block.gate) {
        expanding.push_back({&*block.gate, experts * expanded});
      }
      expanding.push_back({&block.up, ((experts + 1) * expanded) - inner});
      contracting.push_back({&block.down, experts * hidden});
      ++experts;
    }
    placed.expand = linear(expanding, expanded, experts);
    placed.contract = linear(contracting, hidden, experts);
    return placed;
  }

  device_linear linear(const std::vector<fused_part>& parts, int outputs, int experts = 1) {
    const int inputs = width_for(parts.front().weights->weight.columns);
    const auto read = [parts](int output, std::span<float> row) {
      const fused_part& part =
          *(std::ranges::upper_bound(parts, output, {}, &fused_part::first) - 1);
      read_padded(part.weights->weight, output - part.first, row);
    };
    return {matrix({.outputs = outputs, .inputs = inputs}, experts, format_, read),
            bias(parts, outputs)};
  }

  device_linear from_heads(const linear_weights& weights) {
    const std::size_t heads = shape_.heads;
    const std::size_t size = shape_.head_size;
    const std::size_t width = width_for(shape_.head_size);
    const auto read = [=, &weights](int output, std::span<float> row) {
      read_padded(weights.weight, output, row);
      for (std::size_t head = heads; width > size && head-- > 0;) {
        const auto target = row.subspan(head * width, width);
        std::memmove(target.data(), &row[head * size], size * sizeof(float));
        std::ranges::fill(target.subspan(size), 0.0F);
      }
    };
    const int outputs = width_for(shape_.hidden_size);
    return {
        matrix({.outputs = outputs, .inputs = static_cast<int>(heads * width)}, 1, format_, read),
        bias({{&weights, 0}}, outputs)};
  }

  const float* bias(const std::vector<fused_part>& parts, int outputs) {
    if (std::ranges::none_of(parts,
                             [](fused_part part) { return part.weights->bias.has_value(); })) {
      return nullptr;
    }
    return vector(outputs, [parts](int /*row*/, std::span<float> row) {
      for (const fused_part& part : parts) {
        if (part.weights->bias) {
          read_padded(*part.weights->bias, 0, row.subspan(part.first));
        }
      }
    });
  }

  device_norm norm(const norm_weights& weights) {
    const int width = width_for(weights.scale.columns);
    return {vector(width, reader_of(weights.scale)),
            weights.bias ? vector(width, reader_of(*weights.bias)) : nullptr};
  }

  device_matrix table(const weight_tensor& tensor) {
    return matrix({.outputs = width_for(tensor.rows), .inputs = width_for(tensor.columns)}, 1,
                  quantization::none, reader_of(tensor));
  }

  device_matrix matrix(device_matrix placed, int experts, quantization format, row_reader read) {
    const int rows = experts * placed.outputs;
    const std::size_t count = static_cast<std::size_t>(rows) * placed.inputs;
    const bool is_int8 = format == quantization::int8;
    placed.values = memory_.on_device<std::byte>(is_int8 ? count : count * sizeof(bf16));
    placed.scales = memory_.on_device<float>(is_int8 ? count / group_size : 0);
    uploads_.push_back({is_int8 ? weight_encoding::int8 : weight_encoding::bf16, rows,
                        placed.inputs, std::move(read), placed.values, placed.scales});
    return placed;
  }

  const float* vector(int width, row_reader read) {
    auto* values = memory_.on_device<float>(width);
    uploads_.push_back({weight_encoding::float32, 1, width, std::move(read), values});
    return values;
  }

  static void read_padded(const weight_tensor& tensor, int index, std::span<float> row) {
    if (static_cast<std::uint32_t>(index) < tensor.rows) {
      tensor.read_row(index, row.first(tensor.columns));
    }
  }

  static row_reader reader_of(const weight_tensor& tensor) {
    return [&tensor](int index, std::span<float> row) { read_padded(tensor, index, row); };
  }

  const checkpoint& source_;
  const architecture& shape_;
  quantization format_;
  allocations& memory_;
  std::vector<weight_upload>& uploads_;
};

} // namespace

device_model arrange(const checkpoint& source, quantization format, allocations& memory,
                     std::vector<weight_upload>& uploads) {
  return arranger(source, format, memory, uploads).run();
}

} // namespace troupe::engine::cuda
