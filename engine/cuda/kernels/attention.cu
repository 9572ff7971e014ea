#include "engine/cuda/kernels/attention.hpp"

#include <algorithm>

#include "engine/cuda/kernels/warp_attention.cuh"

// A block is one tile (blockIdx.y) of one KV head (blockIdx.x).

namespace troupe::engine::cuda {
namespace {

constexpr int attention_warps = 4;
constexpr int attention_threads = attention_warps * warp_lanes;

template <int Width>
struct shared_pages {
  shared_page<Width> keys;
  shared_page<Width> values;
};

/// Values arrive while their keys are scored, and the next keys while those values are mixed.
template <int Width, int Keys>
__device__ __forceinline__ void read_pages(const attention_work& work, const attention_tile& tile,
                                           int first_key, warp_attention<Width, Keys>& warp) {
  auto& [keys, values] = *shared_memory<shared_pages<Width>>();
  const int kv_head = blockIdx.x;
  const int group = work.shape.group();
  const int first_position = work.rows[tile.first_query / group].position;
  const int last_position = work.rows[(tile.first_query + tile.queries - 1) / group].position;
  const int earliest_page = max(first_position - (work.window - 1), 0) / page_keys;
  const int pages = (last_position / page_keys) + 1 - earliest_page;
  const int first_page = earliest_page + (pages * tile.piece / tile.pieces);
  const int end_page = earliest_page + (pages * (tile.piece + 1) / tile.pieces);
  if (first_page == end_page) {
    return;
  }
  const block_id* blocks = work.block_table + tile.table_offset;
  block_id block = blocks[first_page];
  keys.template begin_fetch<attention_threads>(work.pages.keys(block, kv_head),
                                               last_position + 1 - (first_page * page_keys));
  for (int page = first_page; page < end_page; ++page) {
    const int start = page * page_keys;
    const int written = last_position + 1 - start;
    const block_id next_block = blocks[min(page + 1, end_page - 1)];
    finish_copies();
    __syncthreads();
    values.template begin_fetch<attention_threads>(work.pages.values(block, kv_head), written);
    warp.score(keys, first_key, work.scale * log2_of_e);
    if (start + page_keys - 1 > first_position || last_position - start >= work.window) {
      warp.hide_unseen(start + first_key, work.window);
    }
    warp.weigh();

    finish_copies();
    __syncthreads(); // The values are whole, and no warp reads the keys any more.
    block = next_block;
    if (page + 1 < end_page) {
      keys.template begin_fetch<attention_threads>(work.pages.keys(block, kv_head),
                                                   written - page_keys);
    }
    warp.mix(values, first_key);
  }
  warp.finish();
}

template <int Width>
__device__ bf16* output_of(const attention_work& work, int query) {
  return row_of(work.output, head_of_query(work.shape, blockIdx.x, query), Width);
}

template <int Width>
__global__ void __launch_bounds__(attention_threads) attend_prompt_tile(attention_work work) {
  const attention_tile tile = work.tiles[blockIdx.y];
  const int first_query = tile.first_query + (16 * warp_index());
  const int last_query = tile.first_query + tile.queries - 1;
  warp_attention<Width, page_keys> warp(work, blockIdx.x, first_query, last_query);
  read_pages(work, tile, 0, warp);
  TROUPE_UNROLL
  for (int half = 0; half < 2; ++half) {
    if (const int query = first_query + (8 * half) + (lane_index() / 4); query <= last_query) {
      auto* pairs = reinterpret_cast<std::uint32_t*>(output_of<Width>(work, query));
      const float share = 1 / warp.totals[half];
      TROUPE_UNROLL
      for (int index = 0; index < Width / 8; ++index) {
        pairs[(4 * index) + (lane_index() % 4)] = round_pair(
            share * warp.mixes[index][2 * half], share * warp.mixes[index][(2 * half) + 1]);
      }
    }
  }
}

/// One dimension of one query, over any number of partials.
template <int Width>
struct joined_partials {
  float mix = 0;
  float peak = no_peak;
  float total = 0;

  __device__ void add(const float* partial, int dimension) {
    const float raised = fmaxf(peak, partial[Width]);
    const float own_share = power_of_two(peak - raised);
    const float new_share = power_of_two(partial[Width] - raised);
    mix = (own_share * mix) + (new_share * partial[dimension]);
    total = (own_share * total) + (new_share * partial[Width + 1]);
    peak = raised;
  }
};

template <int Width>
using warp_partials = float[attention_warps][decode_tile_queries][partial_floats(Width)];

template <int Width>
__device__ float* partial_of(const attention_work& work, int tile, int query) {
  const int place = (tile * work.shape.kv_heads) + static_cast<int>(blockIdx.x);
  return row_of(work.partials, (place * decode_tile_queries) + query, partial_floats(Width));
}

template <int Width>
__global__ void __launch_bounds__(attention_threads, decode_blocks_at_once)
    attend_decode_tile(attention_work work) {
  constexpr int keys = page_keys / attention_warps;
  const attention_tile tile = work.tiles[blockIdx.y];
  if (tile.queries == 0) {
    return;
  }
  warp_attention<Width, keys> warp(work, blockIdx.x, tile.first_query,
                                   tile.first_query + tile.queries - 1);
  read_pages(work, tile, keys * warp_index(), warp);

  __syncthreads(); // The partials take the place of the pages.
  warp_partials<Width>& partials = *shared_memory<warp_partials<Width>>();
  TROUPE_UNROLL
  for (int half = 0; half < 2; ++half) {
    float* own = partials[warp_index()][(8 * half) + (lane_index() / 4)];
    TROUPE_UNROLL
    for (int index = 0; index < Width / 8; ++index) {
      reinterpret_cast<float2*>(own)[(4 * index) + (lane_index() % 4)] = {
          warp.mixes[index][2 * half], warp.mixes[index][(2 * half) + 1]};
    }
    if (lane_index() % 4 == 0) {
      own[Width] = warp.peaks[half];
      own[Width + 1] = warp.totals[half];
    }
  }
  __syncthreads();

  for (int index = thread_index(); index < tile.queries * Width; index += attention_threads) {
    const int query = index / Width;
    const int dimension = index % Width;
    joined_partials<Width> joined;
    for (const auto& of_warp : partials) {
      joined.add(of_warp[query], dimension);
    }
    if (tile.pieces == 1) {
      output_of<Width>(work, tile.first_query + query)[dimension] =
          rounded(joined.mix / joined.total);
      continue;
    }
    float* partial = partial_of<Width>(work, blockIdx.y, query);
    partial[dimension] = joined.mix;
    if (dimension == 0) {
      partial[Width] = joined.peak;
      partial[Width + 1] = joined.total;
    }
  }
}

/// Enough for one token. A tile with several has its blocks take more than one query each.
constexpr int joiners_of(const head_counts& shape) {
  return shape.group() < decode_tile_queries ? shape.group() : decode_tile_queries;
}

/// A thread is one dimension of the query blockIdx.z.
template <int Width>
__global__ void join_pieces(attention_work work) {
  const attention_tile tile = work.tiles[blockIdx.y];
  if (tile.piece != 0 || tile.pieces == 1) {
    return;
  }
  for (int query = blockIdx.z; query < tile.queries; query += joiners_of(work.shape)) {
    joined_partials<Width> joined;
    TROUPE_UNROLL_BY_4
    for (int piece = 0; piece < tile.pieces; ++piece) {
      joined.add(partial_of<Width>(work, blockIdx.y + piece, query), thread_index());
    }
    output_of<Width>(work, tile.first_query + query)[thread_index()] =
        rounded(joined.mix / joined.total);
  }
}

template <int Width>
void launch_prompts(const attention_work& work, int tiles, cudaStream_t stream) {
  launch(attend_prompt_tile<Width>,
         {dim3(work.shape.kv_heads, tiles), attention_threads, sizeof(shared_pages<Width>)}, work,
         stream);
}

template <int Width>
void launch_decodes(const attention_work& work, int tiles, cudaStream_t stream) {
  constexpr auto shared = std::max(sizeof(shared_pages<Width>), sizeof(warp_partials<Width>));
  const int kv_heads = work.shape.kv_heads;
  launch(attend_decode_tile<Width>, {dim3(kv_heads, tiles), attention_threads, shared}, work,
         stream);
  launch(join_pieces<Width>, {dim3(kv_heads, tiles, joiners_of(work.shape)), Width}, work, stream);
}

} // namespace

void attend_prompts(const attention_work& work, int tiles, cudaStream_t stream) {
  (work.shape.width() == 64 ? launch_prompts<64> : launch_prompts<128>)(work, tiles, stream);
}

void attend_decodes(const attention_work& work, int tiles, cudaStream_t stream) {
  (work.shape.width() == 64 ? launch_decodes<64> : launch_decodes<128>)(work, tiles, stream);
}

} // namespace troupe::engine::cuda
