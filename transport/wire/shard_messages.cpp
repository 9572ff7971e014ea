#include "transport/wire/shard_messages.hpp"

#include "transport/wire/cluster_schemas.hpp"

namespace troupe::transport::wire {

template <>
struct schema<cluster::replica_location> {
  using type = cluster::replica_location;
  static constexpr std::tuple fields{field{"replica", &type::replica}, field{"node", &type::node}};
};

template <>
struct schema<cluster::shard_domain> {
  using type = cluster::shard_domain;
  static constexpr std::tuple fields{field{"endpoint", &type::endpoint},
                                     field{"region", &type::region}};
};

template <>
struct schema<cluster::shard_site> {
  using type = cluster::shard_site;
  static constexpr std::tuple fields{field{"location", &type::location}, field{"rack", &type::rack},
                                     field{"units_per_minute", &type::units_per_minute}};
};

template <>
struct schema<cluster::key_slice> {
  using type = cluster::key_slice;
  static constexpr std::tuple fields{field{"first", &type::first}, field{"owners", &type::owners},
                                     field{"load", &type::units_per_minute}};
};

template <>
struct schema<cluster::tenant_shards> {
  using type = cluster::tenant_shards;
  static constexpr std::tuple fields{field{"tenant", &type::tenant}, field{"subset", &type::subset},
                                     field{"slices", &type::slices},
                                     field{"units_per_minute", &type::units_per_minute}};
};

template <>
struct schema<cluster::shard_plan> {
  using type = cluster::shard_plan;
  static constexpr std::string_view kind = "shard_plan";
  static constexpr std::tuple fields{
      field{"domain", &type::domain}, field{"generation", &type::generation},
      field{"sites", &type::sites}, field{"tenants", &type::tenants}};
};

template <>
struct schema<cluster::key_load> {
  using type = cluster::key_load;
  static constexpr std::tuple fields{field{"key", &type::key}, field{"units", &type::units},
                                     field{"requests", &type::requests}};
};

template <>
struct schema<cluster::tenant_load> {
  using type = cluster::tenant_load;
  static constexpr std::tuple fields{
      field{"tenant", &type::tenant}, field{"keyless_units", &type::keyless_units},
      field{"keys", &type::keys}, field{"waiting_units", &type::waiting_units}};
};

template <>
struct schema<cluster::shard_load> {
  using type = cluster::shard_load;
  static constexpr std::tuple fields{
      field{"domain", &type::domain}, field{"generation", &type::generation},
      field{"seconds", &type::seconds}, field{"tenants", &type::tenants}};
};

template <>
struct schema<cluster::shard_report> {
  using type = cluster::shard_report;
  static constexpr std::string_view kind = "shard_report";
  static constexpr std::tuple fields{field{"loads", &type::loads}};
};

template <>
struct schema<cluster::shard_plan_wanted> {
  using type = cluster::shard_plan_wanted;
  static constexpr std::string_view kind = "shard_plan_wanted";
  static constexpr std::tuple fields{field{"domain", &type::domain}};
};

frame encode_shards(const cluster::shard_message& message) {
  return frame_writer::encode(message);
}

std::optional<cluster::shard_message> decode_shards(const frame& bytes) {
  return frame_reader::decode<cluster::shard_message>(bytes);
}

} // namespace troupe::transport::wire
