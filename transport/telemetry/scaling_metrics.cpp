#include "transport/telemetry/scaling_metrics.hpp"

#include <prometheus/gauge.h>

namespace troupe::transport::telemetry {

void add_scaling_metrics(const cluster::scaling_report& report, prometheus::Registry& registry) {
  const auto family = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  };
  auto& load = family("troupe_endpoint_load_replicas", "Replicas that its demand would keep busy.");
  auto& forecast =
      family("troupe_endpoint_forecast_replicas", "The same, one start-up time ahead.");
  auto& wanted = family("troupe_endpoint_wanted_replicas", "Replicas that the scaler wants.");
  auto& granted =
      family("troupe_endpoint_granted_replicas", "Of those, its share of the hardware.");
  auto& target = family("troupe_endpoint_concurrency_target", "Requests at once for one replica.");
  for (const cluster::role_scaling& each : report.roles) {
    const prometheus::Labels labels{{"endpoint", each.endpoint},
                                    {"role", std::string(to_string(each.role))}};
    load.Add(labels).Set(each.inputs.load);
    forecast.Add(labels).Set(each.inputs.forecast);
    wanted.Add(labels).Set(each.wanted);
    granted.Add(labels).Set(each.granted);
    target.Add(labels).Set(each.concurrency_target);
  }
  const cluster::machine_outlook& machines = report.machines;
  family("troupe_cluster_wanted_cpus", "Cores that the endpoints want, one machine boot ahead.")
      .Add({})
      .Set(machines.wanted.cores);
  family("troupe_cluster_wanted_memory_bytes", "Memory that they want by then.")
      .Add({})
      .Set(static_cast<double>(machines.wanted.memory_bytes));
  family("troupe_cluster_missing_cpus", "Of the wanted cores, those that no node has room for.")
      .Add({})
      .Set(machines.missing.cores);
  family("troupe_cluster_missing_memory_bytes", "Of the wanted memory, likewise.")
      .Add({})
      .Set(static_cast<double>(machines.missing.memory_bytes));
  family("troupe_cluster_wanted_gpus", "GPUs that they want by then.")
      .Add({})
      .Set(machines.wanted.gpus);
  family("troupe_cluster_missing_gpus", "Of the wanted GPUs, those that no node has.")
      .Add({})
      .Set(machines.missing.gpus);
  auto& idle = family("troupe_node_idle", "1 for each node that the cluster could do without.");
  for (const std::string& node : machines.idle_nodes) {
    idle.Add({{"node", node}}).Set(1);
  }
}

} // namespace troupe::transport::telemetry
