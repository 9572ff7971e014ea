#pragma once

#include <tuple>

#include "cluster/types/node_order.hpp"
#include "cluster/types/node_status.hpp"
#include "transport/wire/engine_schemas.hpp"
#include "transport/wire/gpu_schemas.hpp"
#include "transport/wire/scaling_schemas.hpp"
#include "transport/wire/state_schemas.hpp"

// How orders and statuses look in a frame, and so on disk. A field that is not listed here is lost.

namespace troupe::transport::wire {

template <>
struct schema<cluster::replica_state> {
  static constexpr auto last = cluster::replica_state::failed;
};

template <>
struct schema<cluster::replica_id> {
  using type = cluster::replica_id;
  static constexpr std::tuple fields{
      field{"endpoint", &type::endpoint},
      field{"index", &type::index},
      field{"rank", &type::rank},
  };
};

template <>
struct schema<cluster::replica_health> {
  using type = cluster::replica_health;
  static constexpr std::tuple fields{
      field{"speed", &type::speed},
  };
};

template <>
struct schema<cluster::replica_view> {
  using type = cluster::replica_view;
  static constexpr std::tuple fields{
      field{"id", &type::id},
      field{"node", &type::node},
      field{"revision", &type::revision},
      field{"model", &type::model},
      field{"role", &type::role},
      field{"state", &type::state},
      field{"pid", &type::pid},
      field{"facts", &type::facts},
      field{"load", &type::load},
      field{"health", &type::health},
      field{"restarts", &type::restarts},
      field{"last_error", &type::last_error},
      field{"is_suspect", &type::is_suspect},
      field{"has_settled", &type::has_settled},
      field{"kv", &type::kv},
      field{"costs", &type::costs},
      field{"concurrency", &type::concurrency},
      field{"has_been_ready", &type::has_been_ready},
  };
};

template <>
struct schema<cluster::order_stamp> {
  using type = cluster::order_stamp;
  static constexpr std::tuple fields{
      field{"term", &type::term},
      field{"reign", &type::reign},
      field{"serial", &type::serial},
  };
};

template <>
struct schema<cluster::assignment> {
  using type = cluster::assignment;
  static constexpr std::tuple fields{
      field{"replica", &type::replica},
      field{"revision", &type::revision},
      field{"settings", &type::settings},
      field{"grant", &type::grant},
      field{"weight_bytes", &type::weight_bytes},
      field{"role", &type::role},
      field{"runtime", &type::runtime},
      field{"is_on_gpu", &type::is_on_gpu},
      field{"ranks", &type::ranks},
  };
};

template <>
struct schema<cluster::node_order> {
  using type = cluster::node_order;
  static constexpr std::string_view kind = "node_order";
  static constexpr std::tuple fields{
      field{"stamp", &type::stamp},     field{"leader", &type::leader},
      field{"desired", &type::desired}, field{"assignments", &type::assignments},
      field{"pending", &type::pending}, field{"spares", &type::spares},
      field{"asleep", &type::asleep},
  };
};

template <>
struct schema<cluster::machine_capacity> {
  using type = cluster::machine_capacity;
  static constexpr std::tuple fields{
      field{"cores", &type::cores},
      field{"memory_bytes", &type::memory_bytes},
      field{"gpus", &type::gpus},
  };
};

template <>
struct schema<cluster::model_summary> {
  using type = cluster::model_summary;
  static constexpr std::tuple fields{
      field{"model", &type::model},           field{"parameters", &type::parameters},
      field{"error", &type::error},           field{"runtime", &type::runtime},
      field{"file_bytes", &type::file_bytes}, field{"outline", &type::outline},
  };
};

template <>
struct schema<cluster::claim_stage> {
  static constexpr auto last = cluster::claim_stage::held;
};

template <>
struct schema<cluster::model_edition> {
  using type = cluster::model_edition;
  static constexpr std::tuple fields{
      field{"endpoint", &type::endpoint},
      field{"revision", &type::revision},
      field{"model", &type::model},
  };
};

template <>
struct schema<cluster::model_claim> {
  using type = cluster::model_claim;
  static constexpr std::tuple fields{
      field{"edition", &type::edition},
      field{"stage", &type::stage},
      field{"version", &type::version},
      field{"error", &type::error},
  };
};

template <>
struct schema<cluster::actor_view> {
  using type = cluster::actor_view;
  static constexpr std::tuple fields{
      field{"path", &type::path},
      field{"strategy", &type::strategy},
      field{"is_running", &type::is_running},
      field{"restarts", &type::restarts},
      field{"last_error", &type::last_error},
  };
};

template <>
struct schema<cluster::replica_line> {
  using type = cluster::replica_line;
  static constexpr std::tuple fields{
      field{"index", &type::index},
      field{"node", &type::node},
      field{"sequences", &type::sequences},
  };
};

template <>
struct schema<cluster::endpoint_use> {
  using type = cluster::endpoint_use;
  static constexpr std::tuple fields{
      field{"endpoint", &type::endpoint}, field{"prefill", &type::prefill},
      field{"decode", &type::decode},     field{"lines", &type::lines},
      field{"demand", &type::demand},     field{"homeless", &type::homeless},
  };
};

template <>
struct schema<cluster::node_status> {
  using type = cluster::node_status;
  static constexpr std::string_view kind = "node_status";
  static constexpr std::tuple fields{
      field{"settings", &type::settings},
      field{"incarnation", &type::incarnation},
      field{"pid", &type::pid},
      field{"capacity", &type::capacity},
      field{"is_stopping", &type::is_stopping},
      field{"obeyed", &type::obeyed},
      field{"state_version", &type::state_version},
      field{"remembered", &type::remembered},
      field{"leads_in_term", &type::leads_in_term},
      field{"assignments", &type::assignments},
      field{"replicas", &type::replicas},
      field{"models", &type::models},
      field{"tree", &type::tree},
      field{"use", &type::use},
      field{"known_format", &type::known_format},
      field{"claims", &type::claims},
      field{"spares", &type::spares},
      field{"trials", &type::trials},
      field{"scaling", &type::scaling},
      field{"followers", &type::followers},
      field{"build", &type::build},
  };
};

} // namespace troupe::transport::wire
