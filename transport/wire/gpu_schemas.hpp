#pragma once

#include <tuple>

#include "cluster/types/node_order.hpp"
#include "engine/types/gpus.hpp"
#include "engine/types/ranks.hpp"
#include "transport/wire/codec.hpp"

// How a node's GPUs, and the ranks of a replica, look in a frame.

namespace troupe::transport::wire {

template <>
struct schema<engine::gpu_state> {
  using type = engine::gpu_state;
  static constexpr std::tuple fields{
      field{"number", &type::number},
      field{"uuid", &type::uuid},
      field{"name", &type::name},
      field{"architecture", &type::architecture},
      field{"memory_bytes", &type::memory_bytes},
      field{"free_bytes", &type::free_bytes},
      field{"busy", &type::busy},
      field{"memory_busy", &type::memory_busy},
      field{"trouble", &type::trouble},
  };
};

template <>
struct schema<engine::gpu_inventory> {
  using type = engine::gpu_inventory;
  static constexpr std::tuple fields{
      field{"devices", &type::devices},
      field{"absence", &type::absence},
      field{"is_broken", &type::is_broken},
      field{"has_engine", &type::has_engine},
  };
};

template <>
struct schema<engine::model_outline> {
  using type = engine::model_outline;
  static constexpr std::tuple fields{
      field{"heads", &type::heads},
      field{"kv_heads", &type::kv_heads},
      field{"query_parameters", &type::query_parameters},
      field{"kv_parameters", &type::kv_parameters},
      field{"table_parameters", &type::table_parameters},
      field{"media_bytes", &type::media_bytes},
  };
};

template <>
struct schema<cluster::rank_site> {
  using type = cluster::rank_site;
  static constexpr std::tuple fields{
      field{"node", &type::node},
      field{"weight_bytes", &type::weight_bytes},
  };
};

} // namespace troupe::transport::wire
