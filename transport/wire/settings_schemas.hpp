#pragma once

#include <tuple>

#include "config/cluster_settings.hpp"
#include "transport/wire/engine_schemas.hpp"
#include "transport/wire/scaling_schemas.hpp"

// How settings look in a frame, and so on disk. A field that is not listed here is lost.

namespace troupe::transport::wire {

template <>
struct schema<config::device_choice> {
  static constexpr auto last = config::device_choice::cuda;
};

template <>
struct schema<config::quantize_choice> {
  static constexpr auto last = config::quantize_choice::int8;
};

template <>
struct schema<config::host_port> {
  using type = config::host_port;
  static constexpr std::tuple fields{
      field{"host", &type::host},
      field{"port", &type::port},
  };
};

template <>
struct schema<config::port_range> {
  using type = config::port_range;
  static constexpr std::tuple fields{
      field{"first", &type::first},
      field{"last", &type::last},
  };
};

template <>
struct schema<config::node_settings> {
  using type = config::node_settings;
  static constexpr std::tuple fields{
      field{"name", &type::name},
      field{"address", &type::address},
      field{"listen", &type::listen},
      field{"http", &type::http},
      field{"admin_http", &type::admin_http},
      field{"controller", &type::controller},
      field{"rack", &type::rack},
      field{"region", &type::region},
      field{"labels", &type::labels},
      field{"cpus", &type::cpus},
      field{"memory_bytes", &type::memory_bytes},
      field{"transfer_ports", &type::transfer_ports},
      field{"gpus", &type::gpus},
  };
};

template <>
struct schema<config::resource_settings> {
  using type = config::resource_settings;
  static constexpr std::tuple fields{
      field{"cpus", &type::cpus},
      field{"memory_bytes", &type::memory_bytes},
      field{"gpus", &type::gpus},
  };
};

template <>
struct schema<config::split_replicas> {
  using type = config::split_replicas;
  static constexpr std::tuple fields{
      field{"prefill", &type::prefill},
      field{"decode", &type::decode},
  };
};

template <>
struct schema<config::target_settings> {
  using type = config::target_settings;
  static constexpr std::tuple fields{
      field{"first_token_seconds", &type::first_token_seconds},
      field{"tokens_per_second", &type::tokens_per_second},
  };
};

template <>
struct schema<config::media_settings> {
  using type = config::media_settings;
  static constexpr bool is_sparse = true;
  static constexpr std::tuple fields{
      field{"replicas", &type::replicas},
      field{"resources", &type::resources},
      field{"node_labels", &type::node_labels},
      field{"hosts", &type::hosts},
  };
};

template <>
struct schema<config::guard_side> {
  static constexpr auto last = config::guard_side::both;
};

template <>
struct schema<config::guard_settings> {
  using type = config::guard_settings;
  static constexpr std::tuple fields{
      field{"endpoint", &type::endpoint},     field{"on", &type::on},
      field{"label", &type::label},           field{"threshold", &type::threshold},
      field{"fails_open", &type::fails_open}, field{"timeout_seconds", &type::timeout_seconds},
  };
};

template <>
struct schema<config::request_log_settings> {
  using type = config::request_log_settings;
  static constexpr std::tuple fields{
      field{"sample", &type::sample},
      field{"keep_seconds", &type::keep_seconds},
      field{"max_bytes", &type::max_bytes},
  };
};

template <>
struct schema<config::endpoint_settings> {
  using type = config::endpoint_settings;
  static constexpr std::tuple fields{
      field{"name", &type::name},
      field{"model", &type::model},
      field{"replicas", &type::replicas},
      field{"device", &type::device},
      field{"quantize", &type::quantize},
      field{"max_context", &type::max_context},
      field{"kv_blocks", &type::kv_blocks},
      field{"resources", &type::resources},
      field{"node_labels", &type::node_labels},
      field{"env", &type::env},
      field{"split", &type::split},
      field{"targets", &type::targets},
      field{"runtime", &type::runtime},
      field{"scaling", &type::scaling},
      field{"tensor_parallel", &type::tensor_parallel},
      field{"prefill_tensor_parallel", &type::prefill_tensor_parallel},
      field{"media", &type::media},
      field{"guards", &type::guards},
      field{"request_log", &type::request_log},
  };
};

template <>
struct schema<config::tenant_limits> {
  using type = config::tenant_limits;
  static constexpr std::tuple fields{
      field{"requests", &type::requests},
      field{"tokens", &type::tokens},
      field{"model_units", &type::model_units},
  };
};

template <>
struct schema<config::tenant_key> {
  using type = config::tenant_key;
  static constexpr std::tuple fields{
      field{"name", &type::name},
      field{"sha256", &type::sha256},
      field{"expires_at", &type::expires_at},
  };
};

template <>
struct schema<config::tenant_settings> {
  using type = config::tenant_settings;
  static constexpr std::tuple fields{
      field{"name", &type::name},     field{"key_sha256", &type::key_sha256},
      field{"keys", &type::keys},     field{"endpoints", &type::endpoints},
      field{"limits", &type::limits}, field{"provisioned", &type::provisioned},
  };
};

} // namespace troupe::transport::wire
