#pragma once

#include <tuple>

#include "cluster/types/desired_state.hpp"
#include "transport/wire/settings_schemas.hpp"

// How the desired state looks in a frame, and so on disk. A field that is not listed here is lost.

namespace troupe::transport::wire {

template <>
struct schema<cluster::drain_mode> {
  static constexpr auto last = cluster::drain_mode::forced;
};

template <>
struct schema<cluster::admin_role> {
  static constexpr auto last = cluster::admin_role::admin;
};

template <>
struct schema<cluster::node_record> {
  using type = cluster::node_record;
  static constexpr std::tuple fields{
      field{"settings", &type::settings},
      field{"drain", &type::drain},
  };
};

template <>
struct schema<cluster::price_list> {
  using type = cluster::price_list;
  static constexpr std::tuple fields{
      field{"uncached_input", &type::uncached_input},
      field{"cached_input", &type::cached_input},
      field{"output", &type::output},
      field{"prefill_attention", &type::prefill_attention},
      field{"decode_attention", &type::decode_attention},
      field{"media", &type::media},
  };
};

template <>
struct schema<cluster::reference_replica> {
  using type = cluster::reference_replica;
  static constexpr std::tuple fields{
      field{"origin", &type::origin},
      field{"costs", &type::costs},
      field{"prices", &type::prices},
  };
};

template <>
struct schema<cluster::replica_rating> {
  using type = cluster::replica_rating;
  static constexpr std::tuple fields{
      field{"node", &type::node},
      field{"model", &type::model},
      field{"quantize", &type::quantize},
      field{"threads", &type::threads},
      field{"units_per_minute", &type::units_per_minute},
  };
};

template <>
struct schema<cluster::revision_record> {
  using type = cluster::revision_record;
  static constexpr std::tuple fields{
      field{"settings", &type::settings},   field{"revision", &type::revision},
      field{"weights", &type::weights},     field{"fault", &type::fault},
      field{"failed_at", &type::failed_at},
  };
};

template <>
struct schema<cluster::endpoint_record> {
  using type = cluster::endpoint_record;
  static constexpr std::tuple fields{
      field{"settings", &type::settings},   field{"version", &type::version},
      field{"revision", &type::revision},   field{"reference", &type::reference},
      field{"ratings", &type::ratings},     field{"weights", &type::weights},
      field{"previous", &type::previous},   field{"rollout", &type::rollout},
      field{"probation", &type::probation},
  };
};

template <>
struct schema<cluster::token_record> {
  using type = cluster::token_record;
  static constexpr std::tuple fields{
      field{"name", &type::name},
      field{"sha256", &type::sha256},
      field{"role", &type::role},
  };
};

template <>
struct schema<cluster::desired_state> {
  using type = cluster::desired_state;
  static constexpr std::string_view kind = "desired_state";
  static constexpr std::tuple fields{
      field{"term", &type::term},
      field{"version", &type::version},
      field{"nodes", &type::nodes},
      field{"endpoints", &type::endpoints},
      field{"tenants", &type::tenants},
      field{"tokens", &type::tokens},
      field{"recalled_version", &type::recalled_version},
      field{"default_endpoint", &type::default_endpoint},
      field{"finalized_format", &type::finalized_format},
  };
};

} // namespace troupe::transport::wire
