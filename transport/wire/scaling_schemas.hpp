#pragma once

#include <tuple>

#include "cluster/types/node_status.hpp"
#include "transport/wire/codec.hpp"

// How the types of scaling and rollouts look in a frame, and so on disk.

namespace troupe::transport::wire {

template <>
struct schema<cluster::replica_role> {
  static constexpr auto last = cluster::replica_role::decode;
};

template <>
struct schema<config::replica_range> {
  using type = config::replica_range;
  static constexpr std::tuple fields{
      field{"min", &type::min},
      field{"max", &type::max},
  };
};

template <>
struct schema<config::scaling_settings> {
  using type = config::scaling_settings;
  static constexpr std::tuple fields{
      field{"concurrency", &type::concurrency},
      field{"concurrency_target", &type::concurrency_target},
      field{"scale_down_seconds", &type::scale_down_seconds},
      field{"traffic", &type::traffic},
  };
};

template <>
struct schema<cluster::rollout_record> {
  using type = cluster::rollout_record;
  static constexpr std::tuple fields{
      field{"id", &type::id},
      field{"percent", &type::percent},
      field{"goal", &type::goal},
      field{"makes_room", &type::makes_room},
      field{"is_rollback", &type::is_rollback},
  };
};

template <>
struct schema<cluster::revision_trial> {
  using type = cluster::revision_trial;
  static constexpr std::tuple fields{
      field{"endpoint", &type::endpoint},     field{"rollout", &type::rollout},
      field{"revision", &type::revision},     field{"failures", &type::failures},
      field{"latencies", &type::latencies},   field{"is_loading", &type::is_loading},
      field{"load_error", &type::load_error},
  };
};

template <>
struct schema<cluster::work_cost> {
  using type = cluster::work_cost;
  static constexpr std::tuple fields{
      field{"prefill", &type::prefill},
      field{"decode", &type::decode},
  };
};

template <>
struct schema<cluster::endpoint_demand> {
  using type = cluster::endpoint_demand;
  static constexpr std::tuple fields{
      field{"running", &type::running}, field{"full_replicas", &type::full_replicas},
      field{"used", &type::used},       field{"unmet", &type::unmet},
      field{"backlog", &type::backlog}, field{"is_active", &type::is_active},
  };
};

template <>
struct schema<cluster::replica_concurrency> {
  using type = cluster::replica_concurrency;
  static constexpr std::tuple fields{
      field{"target", &type::target},
      field{"is_limit", &type::is_limit},
      field{"cpus", &type::cpus},
  };
};

template <>
struct schema<cluster::spare_view> {
  using type = cluster::spare_view;
  static constexpr std::tuple fields{
      field{"endpoint", &type::endpoint},
      field{"pid", &type::pid},
  };
};

template <>
struct schema<cluster::scale_inputs> {
  using type = cluster::scale_inputs;
  static constexpr std::tuple fields{
      field{"load", &type::load},
      field{"usual_load", &type::usual_load},
      field{"spare", &type::spare},
      field{"forecast", &type::forecast},
  };
};

template <>
struct schema<cluster::role_scaling> {
  using type = cluster::role_scaling;
  static constexpr std::tuple fields{
      field{"endpoint", &type::endpoint},
      field{"role", &type::role},
      field{"inputs", &type::inputs},
      field{"concurrency_target", &type::concurrency_target},
      field{"start_seconds", &type::start_seconds},
      field{"least", &type::least},
      field{"most", &type::most},
      field{"wanted", &type::wanted},
      field{"granted", &type::granted},
  };
};

template <>
struct schema<cluster::machine_resources> {
  using type = cluster::machine_resources;
  static constexpr std::tuple fields{
      field{"cores", &type::cores},
      field{"memory_bytes", &type::memory_bytes},
      field{"gpus", &type::gpus},
  };
};

template <>
struct schema<cluster::machine_outlook> {
  using type = cluster::machine_outlook;
  static constexpr std::tuple fields{
      field{"wanted", &type::wanted},
      field{"missing", &type::missing},
      field{"boot_seconds", &type::boot_seconds},
      field{"idle_nodes", &type::idle_nodes},
  };
};

template <>
struct schema<cluster::scaling_report> {
  using type = cluster::scaling_report;
  static constexpr std::tuple fields{
      field{"roles", &type::roles},
      field{"machines", &type::machines},
  };
};

template <>
struct schema<cluster::load_record> {
  using type = cluster::load_record;
  static constexpr std::tuple fields{
      field{"last_slot", &type::last_slot},
      field{"peaks", &type::peaks},
  };
};

template <>
struct schema<cluster::scaling_memory> {
  using type = cluster::scaling_memory;
  static constexpr std::string_view kind = "scaling_memory";
  static constexpr std::tuple fields{
      field{"decoders", &type::decoders},
      field{"prefillers", &type::prefillers},
      field{"start_seconds", &type::start_seconds},
  };
};

} // namespace troupe::transport::wire
