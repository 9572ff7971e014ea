#include "transport/wire/admin_messages.hpp"

#include "transport/wire/cluster_schemas.hpp"

namespace troupe::transport::wire {

template <>
struct schema<cluster::admin_fault> {
  static constexpr auto last = cluster::admin_fault::outcome_unknown;
};

template <>
struct schema<cluster::precondition> {
  using type = cluster::precondition;
  static constexpr std::tuple fields{field{"must_exist", &type::must_exist},
                                     field{"must_be_new", &type::must_be_new},
                                     field{"versions", &type::versions}};
};

template <>
struct schema<cluster::put_endpoint> {
  using type = cluster::put_endpoint;
  static constexpr std::string_view kind = "put_endpoint";
  static constexpr std::tuple fields{field{"settings", &type::settings},
                                     field{"only_if", &type::only_if}};
};

template <>
struct schema<cluster::delete_endpoint> {
  using type = cluster::delete_endpoint;
  static constexpr std::string_view kind = "delete_endpoint";
  static constexpr std::tuple fields{field{"name", &type::name}, field{"only_if", &type::only_if}};
};

template <>
struct schema<cluster::scale_target> {
  using type = cluster::scale_target;
  static constexpr std::tuple fields{
      field{"min", &type::min}, field{"max", &type::max}, field{"prefill", &type::prefill},
      field{"decode", &type::decode}, field{"concurrency", &type::concurrency}};
};

template <>
struct schema<cluster::scale_endpoint> {
  using type = cluster::scale_endpoint;
  static constexpr std::string_view kind = "scale_endpoint";
  static constexpr std::tuple fields{field{"name", &type::name}, field{"replicas", &type::replicas},
                                     field{"only_if", &type::only_if}};
};

template <>
struct schema<cluster::restart_endpoint> {
  using type = cluster::restart_endpoint;
  static constexpr std::string_view kind = "restart_endpoint";
  static constexpr std::tuple fields{field{"name", &type::name}, field{"only_if", &type::only_if}};
};

template <>
struct schema<cluster::roll_back_endpoint> {
  using type = cluster::roll_back_endpoint;
  static constexpr std::string_view kind = "roll_back_endpoint";
  static constexpr std::tuple fields{
      field{"name", &type::name},
      field{"only_if", &type::only_if},
  };
};

template <>
struct schema<cluster::set_traffic> {
  using type = cluster::set_traffic;
  static constexpr std::string_view kind = "set_traffic";
  static constexpr std::tuple fields{
      field{"name", &type::name},
      field{"percent", &type::percent},
      field{"only_if", &type::only_if},
  };
};

template <>
struct schema<cluster::recalibrate_endpoint> {
  using type = cluster::recalibrate_endpoint;
  static constexpr std::string_view kind = "recalibrate_endpoint";
  static constexpr std::tuple fields{
      field{"name", &type::name},
      field{"replica", &type::replica},
      field{"rescales", &type::rescales},
  };
};

template <>
struct schema<cluster::set_drain> {
  using type = cluster::set_drain;
  static constexpr std::string_view kind = "set_drain";
  static constexpr std::tuple fields{field{"node", &type::node}, field{"mode", &type::mode}};
};

template <>
struct schema<cluster::forget_node> {
  using type = cluster::forget_node;
  static constexpr std::string_view kind = "forget_node";
  static constexpr std::tuple fields{field{"node", &type::node}};
};

template <>
struct schema<config::tenant_update> {
  using type = config::tenant_update;
  static constexpr std::tuple fields{
      field{"name", &type::name},
      field{"key_sha256", &type::key_sha256},
      field{"endpoints", &type::endpoints},
      field{"limits", &type::limits},
      field{"provisioned", &type::provisioned},
      field{"keeps_key", &type::keeps_key},
      field{"mentions_endpoints", &type::mentions_endpoints},
      field{"mentions_limits", &type::mentions_limits},
      field{"mentions_provisioned", &type::mentions_provisioned},
  };
};

template <>
struct schema<cluster::put_tenant> {
  using type = cluster::put_tenant;
  static constexpr std::string_view kind = "put_tenant";
  static constexpr std::tuple fields{field{"settings", &type::settings}};
};

template <>
struct schema<cluster::delete_tenant> {
  using type = cluster::delete_tenant;
  static constexpr std::string_view kind = "delete_tenant";
  static constexpr std::tuple fields{field{"name", &type::name}};
};

template <>
struct schema<cluster::add_key> {
  using type = cluster::add_key;
  static constexpr std::string_view kind = "add_key";
  static constexpr std::tuple fields{
      field{"tenant", &type::tenant},
      field{"key", &type::key},
      field{"now", &type::now},
  };
};

template <>
struct schema<cluster::rotate_key> {
  using type = cluster::rotate_key;
  static constexpr std::string_view kind = "rotate_key";
  static constexpr std::tuple fields{
      field{"tenant", &type::tenant},
      field{"key", &type::key},
      field{"now", &type::now},
      field{"grace_seconds", &type::grace_seconds},
  };
};

template <>
struct schema<cluster::revoke_key> {
  using type = cluster::revoke_key;
  static constexpr std::string_view kind = "revoke_key";
  static constexpr std::tuple fields{
      field{"tenant", &type::tenant},
      field{"name", &type::name},
      field{"spares_current", &type::spares_current},
  };
};

template <>
struct schema<cluster::create_token> {
  using type = cluster::create_token;
  static constexpr std::string_view kind = "create_token";
  static constexpr std::tuple fields{field{"token", &type::token}};
};

template <>
struct schema<cluster::delete_token> {
  using type = cluster::delete_token;
  static constexpr std::string_view kind = "delete_token";
  static constexpr std::tuple fields{field{"name", &type::name}};
};

template <>
struct schema<cluster::apply_settings> {
  using type = cluster::apply_settings;
  static constexpr std::string_view kind = "apply_settings";
  static constexpr std::tuple fields{
      field{"endpoints", &type::endpoints},   field{"tenants", &type::tenants},
      field{"prune", &type::prune},           field{"is_dry_run", &type::is_dry_run},
      field{"if_version", &type::if_version}, field{"default_endpoint", &type::default_endpoint}};
};

template <>
struct schema<cluster::restore_backup> {
  using type = cluster::restore_backup;
  static constexpr std::string_view kind = "restore_backup";
  static constexpr std::tuple fields{field{"backup", &type::backup},
                                     field{"is_dry_run", &type::is_dry_run}};
};

template <>
struct schema<cluster::finalize_upgrade> {
  static constexpr std::string_view kind = "finalize_upgrade";
  static constexpr std::tuple<> fields{};
};

template <>
struct schema<cluster::replace_worker> {
  using type = cluster::replace_worker;
  static constexpr std::string_view kind = "replace_worker";
  static constexpr std::tuple fields{field{"replica", &type::replica}};
};

template <>
struct schema<cluster::fetch_logs> {
  using type = cluster::fetch_logs;
  static constexpr std::string_view kind = "fetch_logs";
  static constexpr std::tuple fields{field{"replica", &type::replica}};
};

template <>
struct schema<cluster::kill_actor> {
  using type = cluster::kill_actor;
  static constexpr std::string_view kind = "kill_actor";
  static constexpr std::tuple fields{field{"path", &type::path}};
};

template <>
struct schema<cluster::admin_caller> {
  using type = cluster::admin_caller;
  static constexpr std::tuple fields{field{"name", &type::name}, field{"role", &type::role},
                                     field{"sha256", &type::sha256}};
};

template <>
struct schema<cluster::state_change> {
  using type = cluster::state_change;
  static constexpr std::tuple fields{
      field{"kind", &type::kind},
      field{"name", &type::name},
      field{"action", &type::action},
      field{"restarts", &type::restarts},
      field{"before", &type::before},
      field{"after", &type::after},
      field{"tenant_before", &type::tenant_before},
      field{"tenant_after", &type::tenant_after},
      field{"prices_before", &type::prices_before},
      field{"prices_after", &type::prices_after},
  };
};

template <>
struct schema<cluster::state_mark> {
  using type = cluster::state_mark;
  static constexpr std::tuple fields{field{"term", &type::term}, field{"version", &type::version}};
};

template <>
struct schema<cluster::admin_outcome> {
  using type = cluster::admin_outcome;
  static constexpr std::tuple fields{field{"fault", &type::fault}, field{"message", &type::message},
                                     field{"mark", &type::mark}, field{"changes", &type::changes}};
};

template <>
struct schema<admin_request> {
  using type = admin_request;
  static constexpr std::string_view kind = "admin_request";
  static constexpr std::tuple fields{field{"id", &type::id}, field{"caller", &type::caller},
                                     field{"command", &type::command}};
};

template <>
struct schema<admin_reply> {
  using type = admin_reply;
  static constexpr std::string_view kind = "admin_reply";
  static constexpr std::tuple fields{field{"id", &type::id}, field{"outcome", &type::outcome}};
};

template <>
struct schema<cluster::event> {
  using type = cluster::event;
  static constexpr std::tuple fields{
      field{"kind", &type::kind},       field{"subject", &type::subject},
      field{"message", &type::message}, field{"by", &type::by},
      field{"node", &type::node},       field{"unix_time", &type::unix_time}};
};

template <>
struct schema<cluster::kept_event> {
  using type = cluster::kept_event;
  static constexpr std::tuple fields{field{"origin_cursor", &type::origin_cursor},
                                     field{"what", &type::what}};
};

template <>
struct schema<events_wanted> {
  using type = events_wanted;
  static constexpr std::string_view kind = "events_wanted";
  static constexpr std::tuple fields{field{"after", &type::after}};
};

template <>
struct schema<event_batch> {
  using type = event_batch;
  static constexpr std::string_view kind = "event_batch";
  static constexpr std::tuple fields{field{"after", &type::after}, field{"events", &type::events}};
};

frame encode_admin(const admin_message& message) {
  return frame_writer::encode(message);
}

std::optional<admin_message> decode_admin(const frame& bytes) {
  return frame_reader::decode<admin_message>(bytes);
}

std::string encode_command(const cluster::admin_command& command) {
  const frame bytes =
      std::visit([](const auto& either) { return frame_writer::encode(either); }, command);
  return {bytes.begin(), bytes.end()};
}

std::optional<cluster::admin_command> decode_command(const std::string& bytes) {
  const frame inner(bytes.begin(), bytes.end());
  if (auto command = frame_reader::decode<cluster::state_command>(inner)) {
    return std::move(*command);
  }
  return frame_reader::decode<cluster::node_command>(inner);
}

frame encode_events(const events_message& message) {
  return frame_writer::encode(message);
}

std::optional<events_message> decode_events(const frame& bytes) {
  return frame_reader::decode<events_message>(bytes);
}

} // namespace troupe::transport::wire
