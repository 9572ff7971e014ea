#include "engine/cuda/kernels/experts.hpp"

#include "engine/cuda/kernels/lanes.cuh"

namespace troupe::engine::cuda {
namespace {

/// A warp has one row, and its lane n keeps the nth choice.
__global__ void choose_experts(routing_work work) {
  const int experts = static_cast<int>(work.routing.experts);
  const int active = static_cast<int>(work.routing.active);
  const int lane = lane_index();
  const unsigned chooser = work.step_rows[blockIdx.x].is_padding ? 0 : blockIdx.x;
  const float* logits = row_of(work.logits, chooser, width_of(experts));
  int expert = 0;
  rank chosen = top_rank;
  for (int choice = 0; choice < active; ++choice) {
    chosen = across_lanes(best_below(chosen, logits, experts, lane, warp_lanes), larger_of{});
    expert = lane == choice ? index_of(chosen) : expert;
  }
  const float peak = logits[__shfl_sync(all_lanes, expert, 0)];
  const float share = lane < active ? expf(logits[expert] - peak) : 0;
  float total = share;
  if (!work.routing.normalize) {
    total = 0;
    for (int other = lane; other < experts; other += warp_lanes) {
      total += expf(logits[other] - peak);
    }
  }
  total = across_lanes(total, sum_of{});
  if (lane < active) {
    row_of(work.visits, blockIdx.x, active)[lane] = {expert, share / total};
  }
}

/// One block. The order among an expert's visits is left to chance, and changes no result.
__global__ void __launch_bounds__(most_threads) sort_visits(routing_work work) {
  const int experts = static_cast<int>(work.routing.experts);
  const int visits = work.rows * static_cast<int>(work.routing.active);
  int* counts = shared_memory<int>();
  int* next_places = counts + experts;
  const auto for_each = [](int count, const auto& body) {
    for (int index = thread_index(); index < count; index += thread_count()) {
      body(index);
    }
    __syncthreads();
  };
  for_each(most_visit_tiles(visits, experts, work.tile_rows),
           [&](int tile) { work.tiles[tile] = {}; });
  for_each(experts, [&](int expert) { counts[expert] = 0; });
  for_each(visits, [&](int visit) { atomicAdd(&counts[work.visits[visit].expert], 1); });
  for_each(experts, [&](int expert) {
    int first = 0;
    int tile = 0;
    for (int earlier = 0; earlier < expert; ++earlier) {
      first += counts[earlier];
      tile += work.tile_rows == narrow_tile_rows ? divide_up(counts[earlier], narrow_tile_rows)
                                                 : divide_up(counts[earlier], wide_tile_rows);
    }
    next_places[expert] = first;
    for (int done = 0; done < counts[expert]; done += work.tile_rows) {
      work.tiles[tile++] = {first + done, min(work.tile_rows, counts[expert] - done), expert};
    }
  });
  for_each(visits, [&](int visit) {
    work.sorted_visits[atomicAdd(&next_places[work.visits[visit].expert], 1)] = visit;
  });
}

__global__ void __launch_bounds__(most_threads) blend_row(blend_work work) {
  for (int column = 4 * thread_index(); column < work.width; column += 4 * thread_count()) {
    quad sum{};
    for (int choice = 0; choice < work.active; ++choice) {
      const int visit = (static_cast<int>(blockIdx.x) * work.active) + choice;
      const quad answer = load_quad(row_of(work.answers, visit, work.width), column);
      TROUPE_UNROLL
      for (int index = 0; index < 4; ++index) {
        sum.values[index] += work.visits[visit].weight * answer.values[index];
      }
    }
    store_quad(sum, row_of(work.output, blockIdx.x, work.width), column);
  }
}

} // namespace

void route(const routing_work& work, cudaStream_t stream) {
  const int experts = static_cast<int>(work.routing.experts);
  launch(choose_experts, {dim3(work.rows), warp_lanes}, work, stream);
  launch(sort_visits,
         {dim3(1), threads_for(std::max(experts, work.rows)), 2 * sizeof(int) * experts}, work,
         stream);
}

void blend(const blend_work& work, int rows, cudaStream_t stream) {
  launch(blend_row, {dim3(rows), threads_for(work.width / 4)}, work, stream);
}

} // namespace troupe::engine::cuda
