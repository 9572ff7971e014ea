#pragma once

#include <tuple>

#include "cluster/types/node_order.hpp"
#include "cluster/types/node_status.hpp"
#include "transport/wire/engine_schemas.hpp"
#include "transport/wire/gpu_schemas.hpp"
#include "transport/wire/scaling_schemas.hpp"

// How the cluster's types look in a frame, and so on disk. A field that is not listed here is lost.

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
struct schema<cluster::drain_mode> {
  static constexpr auto last = cluster::drain_mode::forced;
};

template <>
struct schema<cluster::admin_role> {
  static constexpr auto last = cluster::admin_role::admin;
};

template <>
struct schema<cluster::replica_state> {
  static constexpr auto last = cluster::replica_state::failed;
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
