#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/views.hpp"
#include "engine/completion/completion_plan.hpp"

namespace troupe::actors {

struct served_endpoint {
  cluster::endpoint_view view;
  engine::completion_planner planner;
  /// Seconds since 1970.
  std::int64_t opened_at = 0;
};

/// Reads an endpoint's tokenizer, template and limits. Throws `engine::model_error`.
std::shared_ptr<const served_endpoint> load_endpoint(const cluster::endpoint_view& view);

enum class ingress_phase : std::uint8_t { starting, ready, draining };

/// What the ingress actor knows, kept where its I/O thread and its work queues can read it without
/// a message. Any thread may call it.
class endpoint_directory {
public:
  void add(std::shared_ptr<const served_endpoint> endpoint);
  void set_replicas(const std::string& endpoint, std::vector<cluster::replica_view> replicas);
  /// A phase is never left for an earlier one.
  void advance(ingress_phase phase);

  /// By name or alias. Without either, the only endpoint. Throws `engine::request_error`.
  [[nodiscard]] std::shared_ptr<const served_endpoint> find(
      const std::optional<std::string>& model) const;
  [[nodiscard]] std::vector<std::shared_ptr<const served_endpoint>> endpoints() const;
  [[nodiscard]] std::vector<cluster::replica_view> replicas() const;
  [[nodiscard]] bool has_ready_replica(const std::string& endpoint) const;
  /// What the smallest KV pool among the endpoint's replicas holds, once one has loaded.
  [[nodiscard]] std::optional<std::uint64_t> pool_tokens(const std::string& endpoint) const;
  [[nodiscard]] ingress_phase phase() const;

private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const served_endpoint>> endpoints_;
  std::map<std::string, std::vector<cluster::replica_view>> replicas_;
  ingress_phase phase_ = ingress_phase::starting;
};

} // namespace troupe::actors
