#include "engine/cuda/kernels/heads.hpp"

#include "engine/cuda/kernels/lanes.cuh"

namespace troupe::engine::cuda {
namespace {

constexpr int heads_per_block = 4;
constexpr int pairs_per_lane = most_head_size / 2 / warp_lanes;

/// A lane's part of a head: pairs of the dimensions i and i + half, which rotate together.
class head_pairs {
public:
  __device__ head_pairs(const float* values, const float* bias, int size)
      : size_(size), half_(divide_up(size, 2)) {
    for_each_value([&](float& value, int dimension) {
      value = values[dimension] + (bias != nullptr ? bias[dimension] : 0);
    });
  }

  __device__ void normalize(const float* scale, float epsilon) {
    float squares = 0;
    for_each_value([&](float value, int /*dimension*/) { squares += value * value; });
    const float gain = 1 / sqrtf((across_lanes(squares, sum_of{}) / size_) + epsilon);
    for_each_value([&](float& value, int dimension) { value *= gain * scale[dimension]; });
  }

  __device__ void rotate(const float2* turns) {
    TROUPE_UNROLL
    for (int index = 0; index < pairs_per_lane; ++index) {
      if (const int pair = lane_index() + (index * warp_lanes); pair < half_) {
        const float2 turn = turns[pair];
        const float2 old = pairs_[index];
        pairs_[index] = {(old.x * turn.x) - (old.y * turn.y), (old.y * turn.x) + (old.x * turn.y)};
      }
    }
  }

  __device__ void store(bf16* target) {
    for_each_value([&](float value, int dimension) { target[dimension] = rounded(value); });
    for (int padding = size_ + lane_index(); padding < width_of(size_); padding += warp_lanes) {
      target[padding] = bf16{};
    }
  }

private:
  template <class Body>
  __device__ void for_each_value(const Body& body) {
    TROUPE_UNROLL
    for (int index = 0; index < pairs_per_lane; ++index) {
      const int pair = lane_index() + (index * warp_lanes);
      if (pair < half_) {
        body(pairs_[index].x, pair);
      }
      if (pair + half_ < size_) {
        body(pairs_[index].y, pair + half_);
      }
    }
  }

  int size_;
  int half_;
  float2 pairs_[pairs_per_lane] = {};
};

__global__ void finish_head(heads_work work) {
  const head_counts shape = work.shape;
  const int head = (static_cast<int>(blockIdx.y) * heads_per_block) + warp_index();
  const int first_key = shape.heads;
  const int first_value = first_key + shape.kv_heads;
  const step_row row = work.rows[blockIdx.x];
  if (row.is_padding || head >= first_value + shape.kv_heads) {
    return;
  }
  const int column = head * shape.size;
  head_pairs values(row_of(work.projected, blockIdx.x, work.projected_width) + column,
                    work.bias != nullptr ? work.bias + column : nullptr, shape.size);
  const int slot = row.position % page_keys;
  if (head >= first_value) {
    values.store(row_of(work.pages.values(row.block, head - first_value), slot, shape.width()));
    return;
  }
  if (const float* scale = head < first_key ? work.query_scale : work.key_scale) {
    values.normalize(scale, work.epsilon);
  }
  if (work.turns != nullptr) {
    values.rotate(row_of(work.turns, blockIdx.x, shape.size / 2));
  }
  values.store(head < first_key
                   ? row_of(work.queries, (blockIdx.x * shape.heads) + head, shape.width())
                   : row_of(work.pages.keys(row.block, head - first_key), slot, shape.width()));
}

} // namespace

void finish_heads(const heads_work& work, int rows, cudaStream_t stream) {
  const int heads = work.shape.heads + (2 * work.shape.kv_heads);
  launch(finish_head, {dim3(rows, divide_up(heads, heads_per_block)), heads_per_block * warp_lanes},
         work, stream);
}

} // namespace troupe::engine::cuda
