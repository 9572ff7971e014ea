#include "transport/telemetry/state_metrics.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>

#include "transport/process/process_tree.hpp"

namespace troupe::transport::telemetry {
namespace {

using cluster::replica_state;

/// Writes the series of one thing, which all have its labels. Values of one series add up.
class series_writer {
public:
  explicit series_writer(prometheus::Registry& registry, prometheus::Labels labels = {})
      : registry_(registry), labels_(std::move(labels)) {}

  [[nodiscard]] series_writer with(const char* label, std::string_view value) const {
    series_writer narrower = *this;
    narrower.labels_[label] = value;
    return narrower;
  }

  void gauge(const char* name, const char* help, auto value) const {
    auto& family = prometheus::BuildGauge().Name(name).Help(help).Register(registry_);
    family.Add(labels_).Increment(static_cast<double>(value));
  }

  void counter(const char* name, const char* help, auto value) const {
    auto& family = prometheus::BuildCounter().Name(name).Help(help).Register(registry_);
    family.Add(labels_).Increment(static_cast<double>(value));
  }

private:
  prometheus::Registry& registry_;
  prometheus::Labels labels_;
};

double cpu_seconds(const cluster::process_vitals& vitals) {
  return std::chrono::duration<double>(vitals.cpu_time).count();
}

void write_cluster(const cluster::cluster_view& view, const series_writer& out) {
  using enum cluster::node_state;
  out.gauge("troupe_cluster_has_leader", "1 while this node knows a live leader.",
            view.leader.has_value());
  for (const cluster::node_state state : {joining, up, draining, down}) {
    out.with("state", to_string(state))
        .gauge("troupe_cluster_nodes", "Nodes, as this one sees them.",
               std::ranges::count(view.nodes, state, &cluster::node_view::state));
  }
}

void write_endpoints(const cluster::cluster_view& view, const series_writer& out) {
  const auto add = [&](const std::string& endpoint, replica_state state, int count) {
    out.with("endpoint", endpoint)
        .with("state", to_string(state))
        .gauge("troupe_endpoint_replicas", "Its replicas in the whole cluster.", count);
  };
  for (const cluster::endpoint_record& endpoint : view.desired().endpoints) {
    using enum replica_state;
    for (const replica_state state : {pending, starting, ready, draining, failed}) {
      add(endpoint.settings.name, state, 0);
    }
  }
  for (const cluster::replica_view& replica : view.replicas()) {
    add(replica.id.endpoint, replica.state, 1);
  }
}

void write_lines(const cluster::cluster_view& view, const series_writer& out) {
  const auto add = [&](const std::string& endpoint, std::uint32_t count) {
    out.with("endpoint", endpoint)
        .gauge("troupe_router_waiting_sequences", "In line at this ingress.", count);
  };
  for (const cluster::endpoint_record& endpoint : view.desired().endpoints) {
    add(endpoint.settings.name, 0);
  }
  for (const cluster::endpoint_use& use : view.own().use) {
    add(use.endpoint, use.homeless);
    for (const cluster::replica_line& line : use.lines) {
      add(use.endpoint, line.sequences);
    }
  }
}

void write_node(const cluster::node_status& node, const series_writer& out) {
  const process_tree itself(node.pid);
  out.gauge("troupe_node_leads", "1 while this node leads.", node.leads_in_term.has_value());
  out.gauge("troupe_node_cpus", "Cores that it has for replicas.", node.capacity.cores);
  out.gauge("troupe_node_memory_bytes", "Memory that it has for replicas.",
            node.capacity.memory_bytes);
  out.counter("troupe_node_cpu_seconds_total", "Used by its own process, without workers.",
              cpu_seconds(itself.vitals(vitals_depth::process)));
  out.gauge("troupe_node_used_memory_bytes", "Held by that process.", itself.most_memory_bytes());
  for (const cluster::actor_view& actor : node.tree) {
    out.with("actor", actor.path)
        .counter("troupe_actor_restarts_total", "By its supervisor.", actor.restarts);
  }
}

void write_gpu(const engine::gpu_state& gpu, const series_writer& out) {
  out.gauge("troupe_gpu_memory_bytes", "That can be granted.", gpu.memory_bytes);
  out.gauge("troupe_gpu_free_memory_bytes", "That no process uses.", gpu.free_bytes);
  out.gauge("troupe_gpu_busy_ratio", "The share of the time in which a kernel ran.", gpu.busy);
  out.gauge("troupe_gpu_set_aside", "1 while it takes no replicas.", gpu.trouble.has_value());
}

void write_worker(const cluster::replica_view& replica, const series_writer& out) {
  const engine::replica_load& load = replica.load;
  out.counter("troupe_replica_restarts_total", "Workers that it has replaced.", replica.restarts);
  out.gauge("troupe_replica_running_sequences", "Being computed.", load.running);
  out.gauge("troupe_replica_waiting_sequences", "In line at its worker.", load.waiting);
  out.counter("troupe_replica_preemptions_total", "Sequences that lost their KV blocks.",
              load.preemptions);
  if (replica.facts && replica.facts->kv_blocks > 0) {
    const std::uint32_t all = replica.facts->kv_blocks;
    const std::array<std::pair<const char*, std::uint32_t>, 3> uses{
        {{"held", load.kv_blocks_held},
         {"cached", load.kv_blocks_cached},
         {"free", all - std::min(all, load.kv_blocks_held + load.kv_blocks_cached)}}};
    for (const auto& [use, blocks] : uses) {
      out.with("use", use).gauge("troupe_replica_kv_blocks", "The blocks of its KV pool.", blocks);
    }
  }
  if (replica.pid) {
    process_tree processes(*replica.pid);
    // Our own engine starts no process, and a survey reads all of the machine's.
    if (replica.facts && replica.facts->runtime != config::runtime_kind::troupe) {
      processes.survey(process_tree::recent);
    }
    out.counter("troupe_replica_cpu_seconds_total", "Used by its worker's processes.",
                cpu_seconds(processes.vitals(vitals_depth::process)));
    out.gauge("troupe_replica_used_memory_bytes", "Held by them, without mapped files.",
              processes.most_memory_bytes());
  }
}

} // namespace

void add_state_metrics(const cluster::cluster_view& view, prometheus::Registry& registry) {
  const series_writer out(registry);
  const cluster::node_status& node = view.own();
  write_cluster(view, out);
  write_endpoints(view, out);
  write_node(node, out);
  if (node.settings.http) {
    write_lines(view, out);
  }
  for (const engine::gpu_state& gpu : node.capacity.gpus.devices) {
    write_gpu(gpu, out.with("gpu", std::to_string(gpu.number)));
  }
  for (const auto* workers : {&node.replicas, &node.followers}) {
    for (const cluster::replica_view& replica : *workers) {
      write_worker(
          replica,
          out.with("endpoint", replica.id.endpoint).with("replica", to_string(replica.id)));
    }
  }
}

} // namespace troupe::transport::telemetry
